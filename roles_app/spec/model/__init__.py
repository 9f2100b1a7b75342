"""A compiled spec. Every reference is resolved and every duration is in seconds.

A `Spec` is shared between threads and never changes: treat its mappings as read-only.
"""
