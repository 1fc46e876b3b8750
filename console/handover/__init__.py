"""What a person needs in order to pick up a run."""
