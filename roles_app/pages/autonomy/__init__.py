"""The managers' page on asking people less, and the list of standing approvals."""
