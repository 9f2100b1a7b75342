"""Slack's tables, its settings and its outbox. `handoffs.slack` sends and receives."""
