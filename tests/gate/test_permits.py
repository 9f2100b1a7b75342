"""A spec in the bare notation of the role specification, with no inventory and no order."""

import re
from pathlib import Path

from roles_app.spec import load
from tests.cast import apply, make_user
from tests.gate.helpers import Bot, ok, problem, ruling, vote

TREES = """
agent_roles:
  - role_id: receiver
    owned_units: [log-request]
    tool_authorities:
      - {tool_id: portal-reader, invocation_rule: auto, scope_constraint: read-only}
      - {tool_id: log-writer, invocation_rule: confirm}
    write_targets: [request-log]
    hitl_handoffs:
      - handoff_id: odd-form
        trigger: form.fault in {extra-field, wrong-type}
        payload_to_human: [request_id, faults (what did not fit)]
        resume_branch: log-request
        sla_ref: "Town Arborist — 240 min"
  - role_id: surveyor
    owned_units: [canopy-survey]
    owned_branches:
      - {node_id: heritage-decision, condition_id: heritage}
      - {node_id: heritage-decision, condition_id: ordinary}
    hitl_handoffs:
      - handoff_id: poor-imagery
        trigger: imagery.band in {low, unknown} OR imagery.age_days > 365
        payload_to_human: [request_id, imagery.age_days]
        resume_branch: route-decision
        sla_ref: "Town Arborist — 240 min"
    accountability_attribution: shared
  - role_id: router
    owned_units: [propose-route]
    owned_branches:
      - {node_id: route-decision, condition_id: site-visit}
      - {node_id: route-decision, condition_id: send-back}
    hitl_handoffs:
      - handoff_id: unsure-route
        trigger: band in {low, unknown}
        payload_to_human: [request_id]
        resume_branch: route-decision (once a person has chosen)
        sla_ref: "Town Arborist — 240 min"
  - role_id: letter-writer
    owned_units: [write-letter]
    tool_authorities:
      - {tool_id: town-mail, invocation_rule: blocked}
    hitl_handoffs:
      - handoff_id: read-letter
        trigger: always (no letter leaves unread)
        payload_to_human: [request_id, letter]
        resume_branch: letter-gate (approved)
        sla_ref: "front-desk — 480 min (1 business day)"
  - role_id: post-room
    owned_units: [send-letter]
    tool_authorities:
      - {tool_id: town-mail, invocation_rule: human-approval}
    accountability_attribution: human
"""


def test_a_request_goes_from_intake_to_a_persons_send(web, api):
    apply(TREES, name="trees")
    roles = ("receiver", "surveyor", "router", "letter-writer")
    receiver, surveyor, router, writer = (Bot(api, "trees", role) for role in roles)
    teams = ("town-arborist", "front-desk", "post-room")
    arborist, desk, post = (api(make_user(f"{team}@example.org", team)) for team in teams)
    id = {"request_id": "T-7"}

    assert receiver.call("log-writer", writes=["request-log"])["verdict"] == "allow"
    assert receiver.call("log-writer", writes=["register"])["verdict"] == "deny"
    assert receiver.take("log-request", {"form": {"fault": "extra-field"}}) == ["odd-form"]
    assert ruling(surveyor.step("canopy-survey")) == ("deny", "handoff_owed")
    assert ruling(receiver.step("log-request")) == ("deny", "handoff_owed")
    ok(vote(arborist, receiver.ask("odd-form", id | {"faults": ["girth"]})))
    assert receiver.take("log-request", {"form": {"fault": None}}) == []

    imagery = {"imagery": {"band": "high", "age_days": 400}}
    assert surveyor.take("canopy-survey", imagery, "heritage") == ["poor-imagery"]
    assert ruling(router.step("propose-route")) == ("deny", "handoff_owed")
    ok(vote(arborist, surveyor.ask("poor-imagery", id | {"imagery": {"age_days": 400}})))

    assert router.take("propose-route", {"band": "low"}, "site-visit") == ["unsure-route"]
    ok(vote(arborist, router.ask("unsure-route", id), condition="send-back"))
    assert ruling(surveyor.step("route-decision")) == ("deny", "not_owner")
    route = router.step("route-decision", id)
    assert problem(router.report(route, branch="site-visit")) == (422, "branch_not_approved")
    assert ok(router.report(route))["branch"] == "send-back"

    assert writer.take("write-letter") == ["read-letter"]
    letter = id | {"letter": "DRAFT: please send a photograph."}
    assert ruling(writer.call("town-mail")) == ("deny", "blocked")
    assert problem(writer.send("/handoffs", kind="step:send-letter", payload=letter)) == (
        409,
        "handoff_owed",
    )
    handoff = writer.ask("read-letter", letter)
    ok(vote(desk, handoff))
    assert ok(writer.resume(handoff))["resume"]["branch"] == "letter-gate"
    assert ruling(writer.step("letter-gate", letter | {"letter": "Other"})) == (
        "deny",
        "not_as_approved",
    )
    assert writer.step("letter-gate", letter)["verdict"] == "allow"

    assert ruling(writer.step("send-letter")) == ("deny", "human_step")
    send = writer.ask("step:send-letter", letter)
    assert vote(desk, send, "done").status_code == 404
    ok(vote(post, send, "done"))
    steps = [
        r
        for r in ok(writer.complete())["records"]
        if (r["type"], r["verdict"]) == ("step", "allow")
    ]
    assert [step["name"] for step in steps] == [
        *("log-request", "log-request", "canopy-survey", "propose-route", "route-decision"),
        *("write-letter", "letter-gate", "send-letter"),
    ]
    assert (steps[-1]["accountable"], steps[-1]["by"]) == ("human", ["post-room@example.org"])


def test_the_manuals_letter_is_sent_only_as_the_clerk_edited_and_signed_it(api):
    page = (Path(__file__).parents[2] / "docs/build/roles.md").read_text()
    apply(re.findall(r"```yaml\n(workflow: letters.*?)```", page, re.DOTALL)[0])
    drafter, letter = Bot(api, "letters", "drafter"), {"application": 7, "letter": "Dear sir"}
    clerk, post = (api(make_user(f"{team}@example.org", team)) for team in ("clerks", "post-room"))

    def send(payload):
        return drafter.send("/handoffs", kind="step:send-letter", payload=payload)

    assert problem(send(letter)) == (409, "out_of_order")
    handoff = drafter.ask(*drafter.take("draft-letter"), letter)
    assert problem(send(letter)) == (409, "handoff_owed")
    edits = {"letter": "Dear Ms Okafor"}
    assert vote(clerk, handoff, edits=edits).status_code == 422
    ok(vote(clerk, handoff, edits=edits, rationale="Addressed by name"))
    assert {problem(send(each)) for each in (letter, {})} == {(409, "not_as_approved")}
    approved = ok(drafter.resume(handoff))["resume"]["payload"]
    ok(vote(post, ok(send(approved), 201)["id"], "done"))
    assert problem(send(approved)) == (409, "gate_shut")


def test_check_says_that_nothing_orders_the_persons_send_and_names_the_line_to_add():
    [finding] = [f for f in load(TREES.encode(), name="t").findings if f.code == "unordered-step"]
    assert "{id: letter-gate, next: [send-letter]}" in finding.message
