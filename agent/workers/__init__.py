"""The workers: whoever makes the next step towards the goal."""
