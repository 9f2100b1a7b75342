"""Logs, metrics, the audit chain and retention."""
