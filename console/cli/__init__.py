"""The `goalkeep` command."""
