"""How the runner finds out whether the goal is met."""
