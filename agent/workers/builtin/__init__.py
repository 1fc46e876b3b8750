"""The built-in worker: a conversation with a model, which acts through goalkeep's own tools."""
