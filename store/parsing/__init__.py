"""Reads what people type: documents, amounts, path patterns and shell commands."""
