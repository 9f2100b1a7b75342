"""A serialized OmniAgent `RoleSpec` as a role. Its fields keep their names."""

import re
from typing import Any

from pydantic import ValidationError

from roles_app.spec import reader
from roles_app.spec.findings import Findings
from roles_app.spec.importing.draft import CannotImport, Draft, role_id
from roles_app.spec.model.roles import Card
from roles_app.spec.schema.validation import validate
from roles_app.spec.schema.workflow import Role

FIELDS = {
    *Card.__struct_fields__,
    *("name", "description", "policies", "behaviors", "metrics", "delegation"),
}
_FREE_FORM = ("metadata", "parameters", "attributes", "persona", "memory")


def with_json_names(data: Any) -> Any:
    """A RoleSpec written with its Go field names, such as `ID` and `TaskPatterns`."""
    return _renamed(data) if isinstance(data, dict) and not {"ID", "Id"}.isdisjoint(data) else data


def _renamed(value: Any) -> Any:
    if isinstance(value, list):
        return [_renamed(item) for item in value]
    if not isinstance(value, dict):
        return value
    names = {re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key).lower(): key for key in value}
    if len(names) < len(value):
        raise CannotImport("Two of its keys differ only in letter case. Keep one of the two.")
    return {new: value[k] if new in _FREE_FORM else _renamed(value[k]) for new, k in names.items()}


def is_role_spec(data: Any) -> bool:
    return isinstance(data, dict) and "id" in data and not FIELDS.isdisjoint(data)


def add_role_spec(draft: Draft, data: reader.Map) -> None:
    id = role_id(str(data["id"]))
    notes = [
        "OmniAgent allows a tool that no policy denies, and Handrail blocks an unlisted one. "
        "List the role's tools under 'tool_authorities'."
    ]
    role = {"role_id": id, **_pruned({key: data[key] for key in data if key in FIELDS})}
    if others := [key for key in data if key not in FIELDS and key != "id"]:
        notes.append(f"{', '.join(others)}: not part of a RoleSpec, and left out.")
    _refuse_if_misshapen(role, data)

    delegation = role.get("delegation")
    switches = [*role.get("policies", ()), *role.get("behaviors", ())]
    for item in (*switches, *([delegation] if delegation else ())):
        if "enabled" not in item:
            item["enabled"] = False
            name = item.get("id", "delegation")
            notes.append(f"'{name}' omits 'enabled', which in a RoleSpec means false.")
    for policy in role.get("policies", ()):
        listed = policy.get("rules", ())
        all_allow = all(rule.get("action") == "allow" for rule in listed)
        if policy["type"] == "confirmation_required" and all_allow:
            for rule in listed:  # they name the calls to confirm, and exempt nothing
                del rule["action"]
    if delegation:
        # In a RoleSpec, a budget of zero is no budget.
        budget = delegation.get("budget", {})
        for key in [key for key, value in budget.items() if value == 0]:
            del budget[key]
        for rule in delegation.get("rules", ()):
            targets = rule["target_roles"]
            names = [targets] if isinstance(targets, str) else targets
            rule["target_roles"] = [role_id(str(name)) for name in names]
        rules = delegation.get("rules", [])
        for rule in [r for r in rules if not (r["task_patterns"] and r["target_roles"])]:
            if not rule.get("autonomous"):
                rules.remove(rule)
                notes.append(
                    f"the delegation rule '{rule['id']}' matches nothing, and is left out."
                )
    draft.add(role)
    draft.notes += [f"{id}: {note}" for note in notes]


def _pruned(value: Any) -> Any:
    """Without the nulls and empty texts that Go writes for what is not set."""
    if isinstance(value, list):
        return [_pruned(item) for item in value]
    if not isinstance(value, dict):
        return value
    kept: dict[str, Any] = {}
    for key, item in value.items():
        if key in ("task_patterns", "target_roles") and item is None:
            kept[key] = []  # left out, the patterns would match every task
        elif item not in (None, "", {}):
            kept[key] = reader.plain(item) if key in _FREE_FORM else _pruned(item)
    if "target_roles" in kept:
        kept.setdefault("task_patterns", [])
    return kept


def _refuse_if_misshapen(role: dict[str, Any], data: reader.Map) -> None:
    try:
        Role.model_validate(role)
    except ValidationError as failure:
        line = reader.line_of(data, failure.errors()[0]["loc"])
        found = Findings()
        validate({"agent_roles": [role]}, found)
        raise CannotImport(f"Line {line}: {found.in_order()[0].message}") from None
