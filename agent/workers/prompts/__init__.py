"""The words that the worker is sent."""
