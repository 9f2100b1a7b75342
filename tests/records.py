from roles_app.models import AllowedCall, Entry
from roles_app.queries.allowed_calls import as_entries


def recorded(**values):
    """The entries and allowed tool calls whose fields have these values, oldest first."""
    every = sorted(
        [*Entry.objects.all(), *as_entries(AllowedCall.objects.all())], key=lambda e: e.id
    )
    return [e for e in every if all(str(getattr(e, name)) == str(v) for name, v in values.items())]
