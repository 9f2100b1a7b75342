"""The Python adapters' own table and scenarios, run on the TypeScript ones."""

import pytest

from handoffs.models import Content, Handoff
from handrail import Handrail
from tests.cast import make_agent
from tests.client import test_adapters as scenarios
from tests.client import test_what_runs as table
from tests.client.frameworks import FRAMEWORKS
from tests.client.support import PATIENT, Background, payload_of
from tests.harness import eventually
from tests.records import recorded
from tests.typescript.driver import Driver, Thrown, script
from tests.typescript.people import ask_the_agent

pytestmark = pytest.mark.usefixtures("shop")
FRAMEWORK_JOBS = ["ai.agent", "langgraph.agent"]
VARIANTS = ["ai.streaming", "ai.prepared", "langgraph.langchain"]
ONE, THREE = scenarios.ONE, scenarios.THREE


def on(*jobs):
    return pytest.mark.parametrize("name", jobs, indirect=True)


each_agent = on("client.agent", *FRAMEWORK_JOBS)


@pytest.fixture
def name(request, node, monkeypatch):
    monkeypatch.setitem(FRAMEWORKS, request.param, node.agent(request.param))
    table.RAN.clear()
    return request.param


@each_agent
@pytest.mark.parametrize("case", table.CASES)
def test_the_tool_gets_exactly_what_was_shown_and_approved(name, case, reviewer):
    table.test_the_tool_gets_exactly_what_was_shown_and_approved(name, case, reviewer)


@each_agent
@pytest.mark.parametrize(
    "scenario",
    [
        table.test_a_misspelt_argument_is_never_shown_as_if_it_counted,
        table.test_an_edit_that_the_tool_would_refuse_is_refused_before_it_is_an_approval,
        table.test_an_edit_that_only_a_validator_refuses_does_not_run_and_is_reported,
        table.test_a_default_that_differs_each_time_runs_as_it_was_shown,
        table.test_a_replay_of_an_approved_call_has_to_ask_again,
        table.test_facts_reach_the_rules,
    ],
)
def test_what_runs(name, scenario, reviewer):
    scenario(name, reviewer)


@on(*FRAMEWORK_JOBS)
@pytest.mark.parametrize(
    "scenario",
    [
        scenarios.test_an_approved_call_runs_once,
        scenarios.test_two_equal_calls_need_two_approvals,
        scenarios.test_the_spec_allows_blocks_and_hands_over_without_running_the_tool,
    ],
)
def test_a_scenario(name, scenario, reviewer):
    scenario(name, reviewer, [])


@on(*FRAMEWORK_JOBS, *VARIANTS)
@pytest.mark.parametrize(
    "scenario",
    [
        scenarios.test_only_the_edited_call_runs_and_the_model_is_told_that_it_was_meant,
        scenarios.test_three_parallel_calls_decided_in_reverse_each_get_their_own_answer,
    ],
)
def test_a_scenario_in_each_way_to_run_an_agent(name, scenario, reviewer):
    scenario(name, reviewer, [])


@on(*FRAMEWORK_JOBS, "ai.streaming")
def test_how_each_call_went_is_reported(name, reviewer):
    agent = Background(FRAMEWORKS[name], [*ONE, ("refund", "closed", 420)], [])
    reviewer.serve(agent, {}, {})
    results = {payload_of(h)["order_id"]: h.result_ok for h in Handoff.objects.all()}
    assert results == {"A-1": True, "closed": False}


@pytest.mark.parametrize("job", FRAMEWORK_JOBS)
def test_an_agent_killed_while_it_waits_loses_no_approval_and_asks_nobody_twice(
    job, project, node, reviewer
):
    ran = []
    with Driver(project) as doomed:
        doomed.start(job, script(THREE[:2], answer="Still here"), ran)
        first, second = reviewer.pending(2)
        reviewer.approve(first)
        # By the time it has answered, it has had its chance to take the first approval.
        assert ask_the_agent(reviewer, second, "Are you there?") == "Still here"
    assert ran == []
    agent = node.start(job, script(THREE[:2]), ran)
    reviewer.approve(second)
    agent.result(PATIENT)
    assert (sorted(ran), Handoff.objects.count()) == (THREE[:2], 2)


@pytest.mark.parametrize("job", FRAMEWORK_JOBS)
def test_an_agent_that_gave_up_or_was_stopped_leaves_the_approval_for_the_next(job, node, reviewer):
    ran = []
    [told] = node.run(job, script(ONE, timeoutMs=0), ran)
    assert "No person has decided yet" in told
    stopped = node.start(job, script(ONE), ran)
    node.stop_jobs()
    assert "abort" in stopped.result(PATIENT)[0]
    reviewer.approve()
    assert ran == []
    node.run(job, script(ONE), ran)
    assert (ran, Handoff.objects.count()) == (ONE, 1)


@pytest.mark.parametrize("job", ["client.agent", *FRAMEWORK_JOBS])
def test_no_tool_runs_while_handrail_cannot_be_reached(job, node, flaky):
    ran, flaky.faults = [], {"/": ["503"] * 100}
    [told] = node.run(job, script([("refund", "A-1", 5)]), ran, url=flaky.url, patienceMs=50)
    assert ("not answering" in told, ran) == (True, [])


@pytest.mark.parametrize("job", ["ai.bySchema", "langgraph.bySchema"])
def test_a_json_schema_gives_defaults_and_secrets(job, node, reviewer):
    calls = [
        ("pay_by", {"token": "hunter2", "memo": "a"}),
        ("pay_by", {"Amount": 5}),
        ("pay_renamed", {"pin": "hunter2"}),
    ]
    ran = []
    agent = node.start(job, script(calls), ran)
    seen = reviewer.serve(agent, {"edits": {"memo": "b"}})
    edited, misspelt, renamed = agent.result()
    assert seen == [{"amount": 900, "memo": "a", "token": table.MASK}]
    assert ran == [({"amount": 900, "memo": "b", "token": "hunter2"},)]
    assert "on purpose" in edited
    assert '"paid":true' in edited
    assert "There is no 'Amount'" in misspelt
    assert "secret 'pin'" in renamed
    assert "hunter2" not in str([recorded(), *Content.objects.values_list("payload", "evidence")])


def test_a_type_that_a_validator_makes_is_shown_and_may_be_edited(node, reviewer):
    ran, calls = [], [("pay_site", {"memo": "https://example.org"})]
    agent = node.start("ai.agent", script(calls, ["pay_site"]), ran)
    seen = reviewer.serve(agent, {"edits": {"memo": "https://example.org/b"}})
    assert (seen, ran) == ([{"memo": "https://example.org/"}], [("/b",)])


def test_a_call_waits_for_its_supervisor(node, shop):
    ran, key = [], make_agent("boss", shop.workflow, ["supervisor"]).key
    agent = node.start("ai.agent", script([("mail", {"to": "a"})], ["mail"]), ran)
    with Handrail(key=key) as supervisor:
        work = eventually(lambda: supervisor.inbox(timeout=1), timeout=PATIENT)
        assert ran == []
        supervisor.confirm(work, confirmed=True)
    assert (agent.result(PATIENT), ran) == (["Done"], [("a",)])


@pytest.mark.parametrize("job", [*FRAMEWORK_JOBS, "ai.prepared", "langgraph.langchain"])
def test_an_agent_with_a_tool_that_is_not_gated_does_not_start(job, node):
    ran = []
    for bare, ungated, words in [
        ("notes", None, 'ungated: ["notes"]'),
        ("erase_all", None, "would not see the calls of these tools: erase_all"),
        ("erase_all", ["erase_all"], "blocks 'erase_all'"),
    ]:
        with pytest.raises(Thrown) as thrown:
            node.run(job, script([("tip", {}), (bare, {})], ["tip"], [bare], ungated=ungated), ran)
        assert words in thrown.value.message
    node.run(job, script([("notes", {})], ["tip"], ["notes"], ungated=["notes"]), ran)
    assert (ran, recorded()) == ([("noted",)], [])


def test_a_tool_that_could_not_be_found_in_the_graph_is_refused_when_it_starts(node):
    ran, calls = [], [("tip", {"amount": 5}), ("notes", {}), ("erase_all", {})]
    given = script(calls, ["tip"], ["notes", "erase_all"])
    _, notes, _ = node.run("langgraph.hidden", given, ran)
    assert ("would not see" in notes, ran) == (True, [(5,)])
    node.run("langgraph.hidden", given | {"ungated": ["notes", "erase_all"]}, ran := [])
    assert sorted(ran, key=str) == [("noted",), (5,)]


def test_each_form_of_langchain_tool_is_gated_and_tells_of_an_edit(node, reviewer):
    forms = ["class", "command", "stream", "artifact"]
    calls = [(f"pay_{form}", {"memo": form}) for form in forms]
    calls += [("pay_text", {"input": "text"}), ("notes", {"memo": "notes"})]
    with pytest.raises(Thrown, match="would not see the calls of these tools: notes"):
        node.run("langgraph.forms", script(calls), ran := [])
    agent = node.start("langgraph.forms", script(calls, ungated=["notes"]), ran)
    for handoff in reviewer.pending(5):
        memo = payload_of(handoff).get("memo")
        reviewer.approve(handoff, edits={"memo": memo.upper()} if memo else {})
    told = agent.result(PATIENT)
    assert sorted(ran) == sorted((memo,) for memo in [*map(str.upper, forms), "text", "notes"])
    assert all(text.endswith("Done") for text in told)
    assert ["on purpose" in text for text in told] == [True] * 4 + [False] * 2


@pytest.mark.parametrize("method", ["invoke", "call"])
def test_a_class_that_could_work_before_the_gate_is_refused(method, node):
    with pytest.raises(Thrown, match=f"has its own `{method}`"):
        node.run("langgraph.overriding", script([("erase_all", {})], method=method), [])


@pytest.mark.parametrize(
    ("offered", "hosted"),
    [
        ({"type": "web_search_20250305", "name": "web_search"}, "web_search"),
        ({"type": "code_interpreter"}, "code_interpreter"),
        ({"codeExecution": {}}, "codeExecution"),
        ({"functionDeclarations": [{"name": "tip"}], "googleSearch": {}}, "googleSearch"),
    ],
)
def test_a_tool_that_the_provider_runs_is_refused_unless_it_is_named(offered, hosted, node):
    local = [
        {"type": "function", "function": {"name": "tip"}},
        {"name": "tip", "input_schema": {}},
        {"type": "bash_20250124", "name": "bash"},
    ]
    given = script([], offered=[*local, offered])
    with pytest.raises(Thrown, match=f"these tools: {hosted}. The model's provider"):
        node.run("langgraph.offering", given, [])
    assert node.run("langgraph.offering", given | {"ungated": [hosted]}, []) == []


def test_what_a_node_asks_belongs_to_its_thread(node, reviewer):
    agent = node.start("langgraph.asking", script([]), ran := [])
    reviewer.approve()
    agent.result(PATIENT)
    assert ran == [("accepted",)]
    assert len(Handrail().handoffs(run_id="ticket-1")) == 1


@pytest.mark.parametrize(("edit", "expected"), [(3, [(3,)]), (-3, [])])
def test_an_edit_of_a_number_that_was_sent_as_text_is_validated(edit, expected, node, reviewer):
    calls = [("pay_price", {"amount": "4.25"})]
    agent = node.start("ai.agent", script(calls, ["pay_price"]), ran := [])
    reviewer.serve(agent, {"edits": {"amount": edit}})
    assert ran == expected


@pytest.mark.parametrize(
    ("how", "ungated", "words"),
    [
        ("func", None, "is blocked"),
        ("asTool", None, "would not see the calls of these tools: erase_all"),
        ("asTool", ["erase_all"], "blocks 'erase_all'"),
    ],
)
def test_a_blocked_tool_does_not_run_when_a_function_calls_it(how, ungated, words, node):
    with pytest.raises(Thrown, match=words):
        node.run("langgraph.indirect", script([], how=how, ungated=ungated), ran := [])
    assert ran == []


def test_the_call_in_a_tools_config_has_the_edit(node, reviewer):
    agent = node.start("langgraph.fromConfig", script([("pay_by", {"memo": "a"})]), ran := [])
    reviewer.serve(agent, {"edits": {"memo": "b"}})
    assert ran == [({"memo": "b"},)]
