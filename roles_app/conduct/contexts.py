"""The context that a role is in, for whatever does not name one."""

from collections.abc import Iterable
from datetime import timedelta

from handoffs import clock, db

USUAL = "autonomous"
# So that a meeting whose end nobody announced does not silence a role's other behaviors for ever.
LASTS = timedelta(hours=4)

_READ = "SELECT context FROM conduct_setting WHERE workflow = %s AND role = %s AND until > %s"
_ENTER = """
    INSERT INTO conduct_setting (workflow, role, context, until)
    SELECT %s, role, %s, %s FROM unnest(%s::text[]) AS role
    ON CONFLICT (workflow, role) DO UPDATE SET context = excluded.context, until = excluded.until"""


def context_of(workflow: str, role: str) -> str:
    return next((row[0] for row in db.query(_READ, [workflow, role, clock.now()])), USUAL)


def enter_context(workflow: str, roles: Iterable[str], context: str) -> None:
    db.query(_ENTER, [workflow, context, clock.now() + LASTS, sorted(roles)])
