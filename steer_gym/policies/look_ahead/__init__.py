"""What each of 32 moves would lead to, for any body and any scan. Nothing here is learned.

`hits` makes obstacles of a scan, and `features` rolls the moves out among them, with the planner's vehicle and gaps.
`translating` stands between an env and the network that scores those moves, and `policy` plays it.

Stored weights depend on every number that `features` gives. `learning/onnx_graph/look_ahead.py` has the same as nodes.
"""
