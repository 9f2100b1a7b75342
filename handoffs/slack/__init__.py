"""The process that sends requests to Slack and takes clicks from it. Nothing else imports it."""
