"""Sample goals. Each folder holds a `goal.toml`, a small `workspace`, and the `script.toml` that its demo plays."""
