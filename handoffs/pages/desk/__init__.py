"""The reviewers' pages: the queue, a handoff and bulk decisions."""
