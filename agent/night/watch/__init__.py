"""Interval loops. The schedule decides when a cycle starts, and the goal decides when it ends."""
