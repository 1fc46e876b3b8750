"""Runs on a branch: the start that is captured, the private copy made from it, and the branch that is the result."""
