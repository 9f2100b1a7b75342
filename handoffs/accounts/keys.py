"""Making keys, and finding out whose a key is.

It uses raw SQL, because every request and every vote looks up rights.
"""

import hashlib
import secrets
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from handoffs import db
from handoffs.accounts.models import Agent, Key, User
from handoffs.domain.callers import AgentCaller, Caller, Person
from handoffs.domain.slas import MANAGERS

AGENT_PREFIX = "hra_"
PERSON_PREFIX = "hrp_"

_LIVE_KEY = "k.hash = %s AND k.revoked_at IS NULL AND coalesce(k.expires_at > now(), true)"
_AGENT = f"""
    SELECT a.id, a.name, a.workflow, a.roles, w.current_id,
        EXISTS (SELECT FROM handoffs_site WHERE held_since IS NOT NULL)
    FROM accounts_key k
    JOIN accounts_agent a ON a.id = k.agent_id
    JOIN handoffs_workflow w ON w.name = a.workflow
    WHERE a.is_active AND {_LIVE_KEY}"""
# A cached row is compared as text, so its teams must come in one order.
PEOPLE = """
    SELECT u.email, ARRAY(SELECT team_id FROM accounts_user_teams WHERE user_id = u.id ORDER BY 1),
           u.is_manager, u.is_admin
    FROM accounts_user u WHERE u.is_active"""
_PERSON = f"""{PEOPLE} AND coalesce(u.groups_trusted_until > now(), true)
    AND u.id = (SELECT k.user_id FROM accounts_key k WHERE {_LIVE_KEY})"""
# The subquery hides the list's length, or PostgreSQL would plan every call anew.
_NAMED = f"{PEOPLE} AND u.email = ANY((SELECT %s::text[])::text[])"


def hash_of(secret: str) -> str:
    # A key has 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()


def make_key(holder: Agent | User, *, label: str = "", expires_at: datetime | None = None) -> str:
    """Stores a new key and returns its secret, which cannot be read again."""
    agent, user = (holder, None) if isinstance(holder, Agent) else (None, holder)
    secret = (AGENT_PREFIX if agent else PERSON_PREFIX) + secrets.token_urlsafe(32)
    Key.objects.create(
        hash=hash_of(secret),
        hint=secret[-4:],
        label=label,
        agent=agent,
        user=user,
        expires_at=expires_at,
    )
    return secret


def authenticate(secret: str) -> Caller | None:
    """PostgreSQL confirms it for every request, so that revoking a key takes effect at once."""
    is_agent = secret.startswith(AGENT_PREFIX)
    row = db.cached_row(_AGENT if is_agent else _PERSON, hash_of(secret))
    if row is None:
        return None
    if not is_agent:
        return _person(row)
    id, name, workflow, roles, version_id, held = row
    return AgentCaller(id, name, workflow, tuple(roles), version_id, held)


def active_people(emails: Iterable[str] | None = None) -> dict[str, Person]:
    """Those of `emails` (or of everyone) who are active, with their rights as they are now."""
    return people_in(db.query(PEOPLE) if emails is None else db.query(_NAMED, [list(emails)]))


def people_in(rows: Iterable[tuple[Any, ...]]) -> dict[str, Person]:
    """From a statement that starts with PEOPLE."""
    return {row[0]: _person(row) for row in rows}


def _person(row: tuple[Any, ...]) -> Person:
    email, teams, is_manager, is_admin = row
    return Person(
        email, frozenset([*teams, MANAGERS] if is_manager else teams), is_manager, is_admin
    )
