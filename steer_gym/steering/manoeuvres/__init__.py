"""Manoeuvres for a body that cannot simply turn to where it wants to go: a long one, a car, or one that is blind ahead.

`surroundings` remembers what stands still and where the scanner has looked. `search` finds a way of arcs, turns and
reverses through that, and `guiding` keeps it. `posts` hands its present leg to the planner's rollouts.
"""
