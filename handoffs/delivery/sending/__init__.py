"""Takes due rows from the outbox, sends them, and records how each attempt went."""
