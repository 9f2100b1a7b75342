"""Stages in a spec: `check`, `verify`, `replay`, and the airline example."""

import json
import re
from functools import partial
from itertools import permutations
from random import Random

import pytest

from handoffs.domain.slas import Sla
from handoffs.domain.stages import Route, Stage, union
from roles_app import spec
from roles_app.gate import judge, tools
from roles_app.gate.requests import ToolCall
from roles_app.gate.verifying import probes
from roles_app.queries.replay import replay
from roles_app.site.commands import verify
from tests.conduct.examples import EXAMPLES
from tests.gate.office import OFFICE, Office

REST = "          - {id: rest, otherwise: true, sla_ref: Leads - 30 min}\n"


def compiled(text):
    report = spec.load(text.encode(), name="office")
    assert report.ok, report.errors
    return report.spec


@pytest.mark.parametrize(
    ("old", "new", "code", "advice"),
    [
        (REST, "", "stage-gap", "otherwise: true"),
        (REST, REST + REST.replace("rest", "more"), "bad-stages", "Give this stage a 'when'"),
        ("id: rest,", "id: lead,", "duplicate-id", "Rename"),
        ("otherwise: true,", "otherwise: true, when: 1 < 2,", "bad-stages", "Remove one"),
        ("when: amount > 500, ", "", "bad-stages", "'otherwise' never does"),
        ("when: amount > 500,", "when: ,", "bad-value", "Fill it in"),
        ("when: amount > 500,", "when: large refunds only,", "bad-condition", "Write CEL"),
        ("when: amount > 500,", "when: amont > 500,", "unknown-field", "Did you mean 'amount'"),
        ("when: amount > 500,", "when: payload.amount > 500,", "unknown-field", "Write amount"),
        ("500, sla_ref: Leads - 30 min}", "500}", "no-sla", "Add 'sla_ref"),
        ("        stages:", "        approvals: 2\n        stages:", "bad-stages", "Move it into"),
        (
            "        stages:",
            "        sla_ref: clerks\n        stages:",
            "bad-stages",
            "Move it into",
        ),
        ("branch: pay\n", "branch: pay\n        on_expiry: approve\n", "bad-fallback", "Remove"),
        (
            "human-approval\n        ask_when: arguments.amount > 100",
            "auto",
            "unused-key",
            "stages",
        ),
        ("sla_ref: Clerks - 1 h}", "stages: []}", "bad-stages", "List 1 to 20"),
    ],
)
def test_check_refuses_stages_that_would_not_do_what_they_say(old, new, code, advice):
    assert old in OFFICE
    errors = spec.load(OFFICE.replace(old, new, 1).encode(), name="office").errors
    assert [error for error in errors if error.code == code and advice in error.message], errors


def test_a_new_version_says_what_changed_in_a_stage():
    said = spec.changes(compiled(OFFICE), compiled(OFFICE.replace("8 h, approvals: 2", "8 h", 1)))
    assert [line for line in said if "approvals of the stage board changed from 2 to 1" in line]


def member_of(team):
    return lambda stage: team in stage.teams


def any_rule(random, name):
    declares = random.random() < 0.7
    return [
        Stage(
            id=f"{random.choice('st')}{position}" if declares else name,
            rule=name,
            position=position if declares else None,
            sla=Sla(id="", team=random.choice("xyz"), within=random.randint(1, 9)),
            approvals=random.randint(1, 3),
            also=tuple(random.sample("pq", random.randint(0, 2))),
        )
        for position in range(random.randint(1, 3) if declares else 1)
    ]


def test_a_new_version_settles_a_route_at_once_and_never_completes_it():
    """A vote reviews its handoff until nothing changes, so this is also why that ends."""
    random = Random(11)

    def version():
        declared = [stage for name in "abc" for stage in any_rule(random, name)]
        return union(stage for stage in declared if random.random() < 0.5), declared

    for _ in range(3000):
        route = Route.of(version()[0] or any_rule(random, "a"))
        route = route.edited(version()[0], member_of(random.sample("xyzpq", 1)[0]))
        for position in range(len(route.stages)):
            route = route.signed(position, [f"{position}{n}" for n in range(random.randint(0, 3))])
        required, declared = version()
        after = route.under(required, declared)
        assert after.under(required, declared).people == after.people
        assert route.agreed or not after.agreed
        assert set(after.signers) <= set(route.signers)
        assert all(after.find(stage) is not None for stage in required)


def test_the_union_of_rules_ignores_their_order_and_never_asks_for_less():
    rule = partial(any_rule, Random(7))
    for _ in range(200):
        rules = [rule(name) for name in "abc"]
        [together] = {union(s for each in order for s in each) for order in permutations(rules)}
        for each in rules:
            for team in "xyz":
                asked = [stage for stage in each if stage.team == team]
                got = [stage for stage in together if stage.team == team]
                assert len(got) >= len(asked)
                for one, merged in zip(asked, got, strict=False):
                    assert merged.approvals >= one.approvals
                    assert merged.sla.within <= one.sla.within
                    assert set(merged.also) <= set(one.also)
        # An editor from outside every stage removes nothing, whatever the new values ask for.
        after = Route.of(together).edited(union(rule("a")), member_of("outsiders"))
        seats = [(p.stage.team, p.stage.approvals) for p in after.stages]
        for team in "xyz":
            before = sum(stage.approvals for stage in together if stage.team == team)
            assert sum(count for name, count in seats if name == team) >= before


def test_verify_tries_each_stage_and_finds_a_gate_that_skips_one(monkeypatch):
    def tried():
        found = probes(compiled(OFFICE))
        return {probe.name: probe.held for probe in found if probe.stage and probe.tried}

    tiers = [f"{kind}: {id}" for kind in ("refund", "claim") for id in ("clerk", "lead", "board")]
    assert tried() == dict.fromkeys(
        [*tiers, "pay-wire: tool:pay-*", "pay-wire: tool:pay-wire"], True
    )
    monkeypatch.setattr(tools, "union", lambda asked: tuple(asked[:1]))
    failed = {name for name, held in tried().items() if not held}
    assert {"refund: board", "pay-wire: tool:pay-*"} <= failed


def test_verify_names_the_stages_that_it_could_not_try(capsys):
    spec = compiled(OFFICE.replace("arguments.amount > 2000", "sum(arguments.fees) > 2000"))
    assert verify._print_lines(spec, 1)
    assert re.search(r"UNTRIED .* refund: board(?s:.*)could not try", capsys.readouterr().out)
    verify._print_json(spec, 1)
    assert {"role": "agent", "name": "refund: board"} in json.loads(capsys.readouterr().out)[
        "not_tried"
    ]


def test_replay_says_who_would_be_asked(api):
    office = Office(api)
    for amount in (400, 1500, 5000):
        office.refund(amount)
        office.claim(amount)

    def changes(text):
        found = replay(compiled(text)).changes
        return sorted((c.type, c.before, c.after, c.count, c.loosens) for c in found)

    assert changes(OFFICE) == []
    board = "asks leads, then 2 of board"
    assert changes(OFFICE.replace("> 2000", "> 1000")) == [
        (type, "asks leads", board, 1, False) for type in ("handoff", "tool")
    ]
    assert changes(OFFICE.replace("> 2000", "> 9000")) == [
        (type, board, "asks leads", 1, True) for type in ("handoff", "tool")
    ]


@pytest.mark.parametrize(
    ("cabin", "amounts", "asked"),
    [
        ("economy", [60, 39], ""),
        ("economy", [60, 40], "clerk"),
        ("economy", [500], "clerk"),
        ("economy", [500, 1], "lead"),
        ("economy", [2000, 1], "lead board"),
        ("business", [50], "premium"),
        ("business", [2001], "premium lead board"),
    ],
)
def test_the_airline_example_routes_a_booking_by_cabin_and_total(cabin, amounts, asked):
    report = spec.load((EXAMPLES / "airline-desk.yaml").read_bytes(), name="airline-desk")
    assert report.findings == ()
    arguments = {"cabin": cabin, "payment_methods": [{"amount": amount} for amount in amounts]}
    call = ToolCall(tool="book_reservation", arguments=arguments)
    ruling = judge(report.spec, "support-agent", call)
    assert ruling.verdict == ("pending" if asked else "allow")
    assert [stage.id for stage in ruling.stages] == asked.split()
