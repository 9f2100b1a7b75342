"""Django's sessions, filed under a hash of the cookie: a copy of the database signs nobody in."""

from typing import Any

from django.contrib.sessions.backends import db
from django.contrib.sessions.models import Session
from django.utils import timezone

from handoffs.accounts.keys import hash_of

_COLUMN_LENGTH = 40


def _filed_under(cookie: str) -> str:
    return hash_of(cookie)[:_COLUMN_LENGTH]


class SessionStore(db.SessionStore):
    """Pages are synchronous, so the asynchronous methods are not adapted."""

    def _get_session_from_db(self) -> Session | None:
        try:
            key = _filed_under(self.session_key or "")
            return Session.objects.get(session_key=key, expire_date__gt=timezone.now())
        except Session.DoesNotExist:
            self._session_key = None
            return None

    def exists(self, session_key: str | None) -> bool:
        return super().exists(_filed_under(session_key or ""))

    def create_model_instance(self, data: dict[str, Any]) -> Any:
        row = super().create_model_instance(data)
        row.session_key = _filed_under(row.session_key)
        return row

    def delete(self, session_key: str | None = None) -> None:
        if cookie := session_key or self.session_key:
            super().delete(_filed_under(cookie))
