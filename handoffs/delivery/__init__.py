"""The only code that sends webhooks, mail and chat messages."""
