"""Moved to store/stuck.py."""
