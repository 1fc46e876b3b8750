"""Help with a goal before it runs: drafting it, finding its weak spots, and pricing it."""
