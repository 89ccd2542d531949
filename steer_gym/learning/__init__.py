"""Training, tuning and export. Each imports its heavy libraries only when it is used.

`train.py` reads from top to bottom. `move_policy.py` and `rays.py` stay at this level, as stored models name them.
"""
