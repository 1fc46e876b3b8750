"""The goal: its fields, its file, what makes it valid, and how two versions differ."""
