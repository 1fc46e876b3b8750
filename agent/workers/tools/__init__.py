"""What the worker can call."""
