"""The context that a role is in, for whatever does not name one."""

from collections.abc import Iterable
from datetime import timedelta

from handoffs import clock
from roles_app.conduct.models import Setting

USUAL = "autonomous"
# So that a meeting whose end nobody announced does not silence a role's other behaviors for ever.
LASTS = timedelta(hours=4)


def context_of(workflow: str, role: str) -> str:
    live = Setting.objects.filter(workflow=workflow, role=role, until__gt=clock.now())
    return next(iter(live.values_list("context", flat=True)), USUAL)


def enter_context(workflow: str, roles: Iterable[str], context: str) -> None:
    until = clock.now() + LASTS
    Setting.objects.bulk_create(
        [Setting(workflow=workflow, role=r, context=context, until=until) for r in sorted(roles)],
        update_conflicts=True,
        unique_fields=["workflow", "role"],
        update_fields=["context", "until"],
    )
