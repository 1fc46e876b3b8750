"""The files that a run works on, and the confinement of the commands that touch them."""
