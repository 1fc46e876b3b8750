"""What runs while nobody watches: the dispatcher of queued runs, and watches."""
