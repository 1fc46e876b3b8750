"""What `allow.hosts` lets a confined command connect to, and the relay and proxy that carry those connections."""
