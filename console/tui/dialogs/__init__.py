"""What opens over the dashboard, and only ever at a key press."""
