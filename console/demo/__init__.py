"""The sample goals, and their runs with scripted models."""
