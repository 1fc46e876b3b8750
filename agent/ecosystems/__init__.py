"""All that is known of Python, Node, Rust and Go. Each has a main file, and a row in table.py."""
