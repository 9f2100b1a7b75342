"""JSON values as people read and edit them: payloads, answers and whatever else an agent sent."""
