"""The demo: a filled workspace and example agents."""
