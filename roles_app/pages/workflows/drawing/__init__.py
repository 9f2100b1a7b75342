"""Diagrams, laid out on the server and drawn as SVG."""
