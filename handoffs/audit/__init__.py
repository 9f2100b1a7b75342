"""The chain that makes the audit log tamper-evident, and erasure and restoring around it."""
