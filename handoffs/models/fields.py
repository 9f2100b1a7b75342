from typing import Any

from django.db import models

# For a foreign key on a busy table, to a row that is never deleted. A constraint would make every
# insert lock the same few parent rows, and the indexes that are needed are declared by name.
UNCHECKED: dict[str, Any] = {"db_constraint": False, "db_index": False}


class ExactNumber(models.Field):
    """A decimal with any number of digits."""

    def db_type(self, connection: object) -> str:
        return "numeric"
