"""The confinement of every command that a run starts."""
