"""The dispatcher, which starts queued runs while the user is away. The commands on the queue are in `control`."""
