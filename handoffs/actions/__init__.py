"""Every write: lock, check, change, audit event and outbox rows, in one transaction."""
