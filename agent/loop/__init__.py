"""Decides each next action of a run, from its baseline to its ending."""
