"""The rules of a handoff, in plain Python."""
