"""What an agent may do: the spec, and the gate that enforces it."""
