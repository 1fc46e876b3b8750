"""The views of one run, below its overview."""
