"""What a call reads and writes follows a reviewer's edit of the argument that names it."""

import pytest

from tests.cast import apply, make_user
from tests.gate.helpers import Bot, ok, problem, vote

SPEC = """
workflow: files
agent_roles:
  - role_id: writer
    write_targets: ["docs/*"]
    tool_authorities:
      - {tool_id: save, invocation_rule: human-approval, sla_ref: Clerks - 1 h,
         editable: [path, files, text]}
    policies:
      - {id: secrets, type: data_access, rules: [{target: {pattern: "docs/secret*"}}]}
"""


@pytest.mark.parametrize("access", ["reads", "writes"])
@pytest.mark.parametrize("place", ["docs/secret", "/etc/hosts", "docs/../keys"])
def test_an_edit_cannot_lead_a_call_out_of_its_targets(api, access, place):
    apply(SPEC)
    bot, clerk = Bot(api, "files", "writer"), api(make_user("clerk@example.org", "clerks"))
    arguments = {"path": "docs/a", "files": [{"to": "docs/b"}], "text": "Hello"}
    id = bot.call("save", arguments, **{access: ["docs/a", "docs/b"]})["handoff"]
    rows = [{"to": "docs/b"}, {"to": place}]
    for edits in ({"path": place}, {"files.0.to": place}, {"files": rows}):
        assert problem(vote(clerk, id, edits=edits)) == (422, "edit_denied")
    ok(vote(clerk, id, edits={"path": "docs/c", "text": place}))
    assert ok(bot.resume(id))["resume"]["payload"]["path"] == "docs/c"
