"""What works through the queue while the user is away. The commands on it are in `control`."""
