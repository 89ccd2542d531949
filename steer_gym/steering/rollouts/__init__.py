"""Rolling out many paths at once, one in each lane of the processor's vectors, and measuring them against a scan.

`gaps` serves `planner`, `dwa` and the networks that score moves. `costs` and `search` score the paths by hand.
"""
