"""What is true: the goal, the event log, and the state folded from it."""
