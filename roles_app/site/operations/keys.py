"""Whether this machine has the keys that the database was written with.

The database holds a fingerprint of each. Changing a key needs the earlier one among the old keys.
"""

import hashlib
from collections.abc import Collection

from django.db import connection

from handoffs import audit_keys
from handoffs.actions.audit import record
from handoffs.audit.models import KeyFingerprint
from handoffs.models import Event
from roles_app.site.operations import secrets
from roles_app.site.settings import deployment

# The secret key is not among them: a new one only signs everyone out.
_CHECKED = ("audit", "encryption")


def _fingerprints(name: str) -> list[str]:
    """Of this machine's key, then of its old keys."""
    current = deployment.key(f"HANDRAIL_{name.upper()}_KEY")
    keys = [current, *deployment.old_keys(f"HANDRAIL_OLD_{name.upper()}_KEYS")]
    return [hashlib.sha256(f"handrail.fingerprint\0{key}".encode()).hexdigest() for key in keys]


def wrong() -> dict[str, str]:
    """What to say of each key that does not fit. It works on the schema of any release."""
    tables = connection.introspection.table_names()
    if Event._meta.db_table not in tables:
        return {}
    stored = {}
    if KeyFingerprint._meta.db_table in tables:
        stored = dict(KeyFingerprint.objects.values_list("name", "fingerprint"))
    return {
        name: (
            f"The {name} key is not this database's. Put the right one in {name}.key or"
            f" HANDRAIL_{name.upper()}_KEY, or, to change it, in HANDRAIL_OLD_{name.upper()}_KEYS."
            f" If it is lost, run: handrail migrate --lost-key {name}"
        )
        for name in _CHECKED
        if not (stored[name] in _fingerprints(name) if name in stored else _fits_the_data(name))
    }


def _fits_the_data(name: str) -> bool:
    """For a database that holds no fingerprint yet."""
    if name == "encryption":
        return not secrets.none_is_readable()
    marks = Event.objects.order_by("id").values_list("mark", flat=True)
    used = {audit_keys.key_id(mark) for mark in (marks.first(), marks.last()) if mark}
    return not used or not used.isdisjoint(audit_keys.known())


def require(*, lost: Collection[str] = ()) -> None:
    for name, message in wrong().items():
        if name not in lost:
            raise deployment.CannotRun(message)


def remember() -> None:
    """From now on the database needs this machine's current keys."""
    stored = dict(KeyFingerprint.objects.values_list("name", "fingerprint"))
    for name in _CHECKED:
        if stored.get(name) != (current := _fingerprints(name)[0]):
            KeyFingerprint.objects.update_or_create(name=name, defaults={"fingerprint": current})


def record_loss(names: Collection[str], *, actor: str) -> None:
    for name in names:
        record("key.lost", actor=actor, subject="site", data={"key": name})
