"""The pages for signing in, and each person's own settings."""
