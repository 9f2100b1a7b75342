"""A role's card, behaviors and metrics."""
