"""The second model, which judges the work."""
