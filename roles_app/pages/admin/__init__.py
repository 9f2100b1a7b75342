"""The administrators' pages. `urls.py` guards them all."""
