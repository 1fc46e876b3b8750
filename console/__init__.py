"""What is seen: the commands and the dashboard."""
