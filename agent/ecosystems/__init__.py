"""All that is known of Python, Node, Rust and Go. Each has one file, and a row in table.py."""
