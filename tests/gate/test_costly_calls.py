"""The conditions of one check share a budget."""

import json

from roles_app.gate import judge
from roles_app.gate.requests import ToolCall
from roles_app.spec import restore
from roles_app.spec.cel import values


def test_many_rules_cannot_each_spend_the_most_on_one_call(monkeypatch):
    monkeypatch.setattr(values, "MOST_SHARED_WORK", 5000)
    rules = [{"condition": f"arguments.rows.exists(row, row == {n})"} for n in range(1, 21)]
    role = {
        "role_id": "a",
        "tool_authorities": [{"tool_id": "load", "invocation_rule": "auto"}],
        "policies": [{"id": "p", "type": "tool_access", "rules": rules}],
    }
    spec = restore(json.dumps({"agent_roles": [role]}), name="w")
    calls = (ToolCall(tool="load", arguments={"rows": [0] * rows}) for rows in (500, 5, 5))
    assert [judge(spec, "a", call).code for call in calls] == ["unevaluable", "allowed", "allowed"]
