"""The `tests` check: runs a suite, and compares its tests by name with the baseline."""
