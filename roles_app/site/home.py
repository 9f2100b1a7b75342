"""Where this installation keeps its data, and how its servers are reached."""

import os
from pathlib import Path


def data_dir() -> Path:
    return Path(os.environ.get("HANDRAIL_DATA_DIR") or "/var/lib/handrail").absolute()


def database_url() -> str:
    return os.environ.get("HANDRAIL_DATABASE_URL") or (
        f"postgresql://handrail@/handrail?host={data_dir() / 'run'}"
    )


def redis_url() -> str:
    return os.environ.get("HANDRAIL_REDIS_URL") or f"redis+socket://{data_dir() / 'run/redis.sock'}"


def secret_key() -> str:
    return os.environ.get("HANDRAIL_SECRET_KEY", "")


def base_url() -> str:
    """The address in links, with no trailing slash."""
    return os.environ.get("HANDRAIL_BASE_URL", "http://127.0.0.1:8000").rstrip("/")
