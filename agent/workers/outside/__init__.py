"""An outside agent as the worker: its program, and the gateway that is its only way to a model."""
