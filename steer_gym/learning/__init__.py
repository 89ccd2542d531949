"""Training, tuning and export. Each imports its heavy libraries only when it is used.

`train.py` turns a request into a plan (`planning.py`), and `pipeline.py` carries that out.
`move_policy.py` and `rays.py` stay at this level, as stored models name them.
"""
