"""Who is acting. `str(caller)` is their name on the record."""

import msgspec

SYSTEM = "system"


class Person(msgspec.Struct, frozen=True):
    email: str
    teams: frozenset[str]  # with the managers' team, for a manager
    is_manager: bool
    is_admin: bool
    via: str = ""  # "slack" while they act there, for the record
    # Hashes of the Idempotency-Key and the body of the call that they are making, if it has a key.
    attempt: tuple[str, str] | None = None

    def __str__(self) -> str:
        return self.email


class AgentCaller(msgspec.Struct, frozen=True):
    id: int
    name: str
    workflow: str
    roles: tuple[str, ...]
    version_id: int  # the workflow's current spec, when the request arrived
    held: bool = False  # the site was restored from a backup, and has not been released

    def __str__(self) -> str:
        return f"agent:{self.name}"


Caller = Person | AgentCaller
