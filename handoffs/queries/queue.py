"""The queue's order: breached first, then by priority, then by deadline."""

from datetime import datetime
from uuid import UUID

ORDER = ("rank", "due_at", "id")
Position = tuple[int, datetime, UUID]
