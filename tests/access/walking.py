"""Sending one request as someone, and seeing what it showed and what it changed."""

from contextlib import contextmanager
from functools import cache
from http.cookies import SimpleCookie
from io import BytesIO
from typing import NamedTuple
from zipfile import ZipFile

from django.conf import settings
from django.db import connection, transaction
from django.test import Client

from handoffs import db
from handoffs.accounts.models import User
from tests.cast import key_of

_BOOKKEEPING = {"django_session", settings.CACHES["default"]["LOCATION"]}


class Observed(NamedTuple):
    status: int
    text: str  # with the headers
    is_refusal: bool
    changed: list[str]  # tables


@cache
def _tables():
    return sorted(set(connection.introspection.table_names()) - _BOOKKEEPING)


def _contents():
    each = "SELECT '{0}', md5(string_agg(t::text, '' ORDER BY t::text)) FROM {0} t"
    return set(db.query(" UNION ALL ".join(map(each.format, _tables()))))


def _writes():
    """It counts writes that were rolled back too, so it can only say that there were none."""
    count = " + ".join(
        f"pg_stat_get_xact_tuples_{w}(t)" for w in ("inserted", "updated", "deleted")
    )
    return db.query(f"SELECT sum({count}) FROM unnest(%s::text[]::regclass[]) t", [_tables()])


@contextmanager
def _undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


class Walker:
    """Each request meets the world as it was built."""

    def __init__(self, world, name, api, **options):
        who = world.manager if name == "misplaced" else getattr(world, name, None)
        key, browser = who and key_of(who), Client()
        if isinstance(who, User):
            browser.force_login(who)
        User.objects.filter(id=world.former.id).update(is_active=False)
        self.session = {name: cookie.value for name, cookie in browser.cookies.items()}
        self.api = api(None if name == "misplaced" else key)
        if name == "misplaced":
            self.api.http.cookies, self.session = self.session, {}
        headers = {"Authorization": f"Bearer {key}"} if key and not self.session else {}
        self.browser = Client(headers=headers, raise_request_exception=False, **options)
        self.before = _contents()

    def page(self, method, path, body=None):
        browser = self.browser
        browser.cookies = SimpleCookie(self.session)

        def send():
            response = getattr(browser, method.lower())(path, body if method == "POST" else None)
            content = b"".join(response) if response.streaming else response.content
            return response.status_code, response.headers, content

        return self._answer(send)

    def endpoint(self, method, path, body=None):
        def send():
            sent = {"files" if "file" in body else "json": body} if method == "POST" else {}
            response = self.api.http.request(method, path, **sent)
            return response.status_code, response.headers, response.content

        return self._answer(send)

    def _answer(self, send):
        with _undone():
            writes = _writes()
            status, headers, content = send()
            if content.startswith(b"PK") and headers["content-type"] == "application/zip":
                archive = ZipFile(BytesIO(content))
                content = b"".join(map(archive.read, archive.namelist()))
            after = self.before if _writes() == writes else _contents()
        to_sign_in = headers.get("Location", "").startswith("/accounts/login/?")
        return Observed(
            status,
            f"{dict(headers)}\n{content.decode(errors='replace')}",
            is_refusal=status >= 400 or to_sign_in,
            changed=sorted(table for table, _ in after - self.before),
        )
