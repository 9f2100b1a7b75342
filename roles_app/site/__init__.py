"""The top layer: settings, URLs, servers and commands."""
