"""Rolling out many paths at once, one in each lane of the processor's vectors.

`steering.gaps` measures them, here and for the networks that score moves. `costs` and `search` score the paths by hand.
"""
