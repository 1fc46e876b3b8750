"""Landing: merges the results of runs, checks them again together, and fast-forwards the user's branch."""
