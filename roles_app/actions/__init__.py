"""Every write that the spec governs."""
