"""A spec as it is written: its keys and their types. The JSON Schema comes from these classes.

Stored versions are read through them too, so what they accept may widen and must never narrow.
A stricter rule belongs in `checks`.
"""
