"""A run's id is the agent's own word, and may be personal data, such as a customer's number.

So the audit log, which can never be changed, names a run by a hash of its id. When a run is erased,
that hash replaces its id everywhere else too.
"""

import hashlib

_ERASED = "erased-"
_LENGTH = 32


def is_erased(run_id: str) -> bool:
    return run_id.startswith(_ERASED) and len(run_id) == len(_ERASED) + _LENGTH


def hashed(workflow: str, run_id: str) -> str:
    if is_erased(run_id):
        return run_id.removeprefix(_ERASED)
    return hashlib.sha256(f"{workflow}/{run_id}".encode()).hexdigest()[:_LENGTH]


def erased(workflow: str, run_id: str) -> str:
    """The id that a run has once it is erased."""
    return _ERASED + hashed(workflow, run_id)


def subject(workflow: str, run_id: str) -> str:
    """Of the run's audit events."""
    return f"run:{workflow}/{hashed(workflow, run_id)}"


def subjects(workflow: str, run_id: str) -> list[str]:
    """With that of the events from 0.1.0, which hold the id itself."""
    return [subject(workflow, run_id), f"run:{workflow}/{run_id}"]


def hashed_sql(workflow: str, run_id: str) -> str:
    """`hashed`, for two SQL expressions."""
    digest = f"sha256(convert_to({workflow}::text || '/' || {run_id}::text, 'UTF8'))"
    return f"""
        CASE WHEN starts_with({run_id}, '{_ERASED}') AND length({run_id}) = {len(_ERASED) + _LENGTH}
        THEN right({run_id}, {_LENGTH}) ELSE left(encode({digest}, 'hex'), {_LENGTH}) END"""


# For a statement with these two parameters.
ERASED_SQL = f"'{_ERASED}' || {hashed_sql('%(workflow)s', '%(run_id)s')}"
