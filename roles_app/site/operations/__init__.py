"""What an operator needs of a running installation: logs, metrics, checks and backups."""
