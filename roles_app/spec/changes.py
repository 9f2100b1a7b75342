"""What a new version changes, in sentences."""

from roles_app.spec.model.workflow import Spec


def changes(old: Spec | None, new: Spec) -> list[str]:
    if old is None:
        return [f"Adds the role {role}." for role in new.roles]
    return [] if old.digest == new.digest else ["The spec changed."]
