"""The caps, and the meter that every paid request goes through."""
