"""Judging a policy on validation episodes."""
