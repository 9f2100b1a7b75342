"""The processes of an installation: private PostgreSQL and Redis, web, workers and beat."""
