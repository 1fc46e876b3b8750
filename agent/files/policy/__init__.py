"""Which changes are forbidden: by a file's name, or because a check, a tool or `setup` runs it."""
