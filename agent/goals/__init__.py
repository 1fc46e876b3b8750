"""A goal before it runs: reading it from a command, amending it, finding its weak spots, and pricing it."""
