"""The seam between the runner and whatever answers it."""
