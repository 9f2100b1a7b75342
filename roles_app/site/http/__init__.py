"""Serving HTTP: the ASGI app, its threads, long polls, the addresses and the health checks."""
