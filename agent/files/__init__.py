"""The files that a run works on: their snapshots, who changed them, and which changes are refused."""
