"""The Python adapters' own table and scenarios, run on the TypeScript ones."""

import pytest

from handoffs.domain.errors import Invalid
from handoffs.models import Content, Handoff
from handoffs.queries.documents import page_path
from handrail import Handrail
from tests.cast import apply, make_agent
from tests.client import test_adapters as scenarios
from tests.client import test_what_runs as table
from tests.client.frameworks import FRAMEWORKS
from tests.client.support import PATIENT, SHOP, Background, payload_of
from tests.harness import browser_of, eventually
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


@on(*FRAMEWORK_JOBS)
@pytest.mark.parametrize(("end", "words"), [("reject", "return window"), ("let_expire", "expired")])
def test_the_model_hears_why_a_call_did_not_run(name, end, words, reviewer):
    scenario = scenarios.test_a_rejected_or_expired_call_does_not_run_and_the_model_hears_why
    scenario(name, end, words, reviewer, [])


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


@pytest.mark.parametrize("job", FRAMEWORK_JOBS)
def test_at_a_timeout_an_approved_call_runs_and_its_sibling_stays_pending(job, node, reviewer):
    ran = []
    node.run(job, script(ONE, timeoutMs=0), ran)
    reviewer.approve()
    node.run(job, script([*ONE, ("refund", "A-2", 430)], timeoutMs=0), ran)
    [left] = reviewer.pending(1)
    assert (ran, payload_of(left)["order_id"]) == (ONE, "A-2")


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


@pytest.mark.parametrize("form", ["list", "plain", "single", "pairs"])
def test_a_command_tells_of_an_edit_and_its_failure_is_reported(form, node, reviewer):
    agent = node.start("langgraph.commanding", script([("pay_by", {"memo": "a"})], form=form), [])
    reviewer.approve(edits={"memo": "b"})
    [told] = agent.result(PATIENT)
    assert ("on purpose" in told, told.endswith("Declined")) == (True, True)
    assert Handoff.objects.get().result_ok is False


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


def test_a_node_may_ask_only_if_it_acts_itself_and_then_in_its_thread(node, reviewer):
    with pytest.raises(Thrown, match=r'askAndAct: \["tools"\]'):
        node.start("langgraph.asking", script([]), []).result(10)
    assert not Handoff.objects.exists()
    agent = node.start("langgraph.asking", script([], askAndAct=["tools"]), ran := [])
    reviewer.approve()
    agent.result(PATIENT)
    assert ran == [("accepted",)]
    assert len(Handrail().handoffs(run_id="ticket-1")) == 1


ROWS = {"order": [{"amount": 1}, {"amount": 2}]}


@pytest.mark.parametrize(
    ("job", "tool", "sent", "edits", "expected"),
    [
        ("ai.agent", "pay_price", {"amount": "4.25"}, {"amount": 3}, [(3,)]),
        ("ai.agent", "pay_price", {"amount": "4.25"}, {"amount": -3}, []),
        ("ai.agent", "pay_capped", {"amount": 50}, {"amount": 60}, [(60,)]),
        ("ai.agent", "pay_capped", {"amount": 50}, {"amount": 500}, []),
        ("ai.agent", "pay_float", {"amount": 12}, {"amount": 1999}, [(1999,)]),
        ("ai.agent", "pay_fee", {"amount": 50, "memo": "a"}, {"memo": "b"}, [(80,)]),
        ("ai.agent", "pay_rows", ROWS, {"order": [{"amount": 200}]}, [(200,)]),
        ("ai.agent", "pay_rows", ROWS, {"order": [{"amount": 10_100}]}, []),
        ("ai.agent", "pay_maybe", {"order": {}}, {"order": None}, [(None,)]),
        ("ai.agent", "pay_total", {"order": {"amount": 5}}, {"order.amount": 4}, []),
        ("ai.refined", "pay_cents", table.CENTS, {"amount": 2000}, [(2000, "a", ["x", "y"])]),
        ("ai.refined", "pay_cents", table.CENTS, {"amount": 2100}, []),
        ("langgraph.direct", "pay_float", {"amount": 12}, {"amount": 1999}, [(1999,)]),
        ("langgraph.bySchema", "pay_by", {"memo": "a"}, {"memo": "never"}, []),
    ],
)
def test_an_edit_runs_only_if_the_validator_could_have_given_it(
    job, tool, sent, edits, expected, node, reviewer
):
    functions = [] if "bySchema" in job else [tool]
    agent = node.start(job, script([(tool, sent)], functions), ran := [])
    assert len(reviewer.serve(agent, {"edits": edits})) == 1
    assert (ran, Handoff.objects.get().result_ok) == (expected, bool(expected))


@pytest.mark.parametrize(
    ("tool", "sent", "edits"),
    [
        ("pay_fee", {"amount": 50, "memo": "a"}, {"amount": 4000}),
        ("pay_words", {"memo": "a,b"}, {"memo": ["much too long"]}),
        ("pay_total", {"order": {"amount": 5}}, {"order.total": 4000}),
    ],
)
def test_a_value_whose_edits_cannot_be_checked_is_fixed(tool, sent, edits, node, reviewer):
    agent = node.start("client.agent", script([(tool, sent)], [tool]), ran := [])
    with pytest.raises(Invalid):
        reviewer.approve(edits=edits)
    page = browser_of(reviewer.user).get(page_path(*reviewer.pending())).text
    assert f'name="edits.{min(edits)}' not in page
    assert ('name="edits.' in page) == (tool != "pay_words")
    reviewer.approve()
    agent.result(PATIENT)
    assert len(ran) == 1


def test_a_default_in_the_functions_own_parameter_reaches_the_gate(node, reviewer):
    agent = node.start("client.unusual", {"name": "tip", "args": {}}, ran := [])
    assert reviewer.serve(agent, {}) == [{"amount": 900, "memo": "a, }"}]
    assert ran == [(900, "a, }")]
    with pytest.raises(Thrown, match="Send 'day'"):
        node.run("client.unusual", {"name": "pay_now", "args": {}}, ran)


@pytest.mark.parametrize(("edit", "expected"), [("abc", [("abc",)]), ("abcd", [])])
def test_an_edit_of_a_bare_value_is_validated(edit, expected, node, reviewer):
    apply(SHOP.replace("editable: [amount, memo", "editable: [input, memo"))
    agent = node.start("client.unusual", {"name": "pay_text", "args": {"input": "a"}}, ran := [])
    reviewer.serve(agent, {"edits": {"input": edit}})
    assert ran == expected


def test_a_secret_that_a_transform_copies_is_not_sent(node):
    calls = [("pay_link", {"order": {"token": "hunter2"}})]
    [told] = node.run("client.agent", script(calls, ["pay_link"], timeoutMs=0), [])
    assert ("copied a secret into arguments.order.url" in told, recorded()) == (True, [])


@pytest.mark.parametrize("job", FRAMEWORK_JOBS)
def test_a_number_that_the_framework_has_rounded_does_not_run(job, node):
    [told] = node.run(job, script([("refund", "A-1", -(2**53) - 1)]), ran := [])
    assert ("may have been rounded" in told, ran) == (True, [])


@pytest.mark.parametrize("how", ["generate", "stream", "agent"])
def test_a_tool_that_is_added_to_gated_settings_is_refused(how, node):
    with pytest.raises(Thrown, match="would not see the calls of these tools: erase_all"):
        node.run("ai.added", script([("erase_all", {})], ["erase_all"], how=how), ran := [])
    assert ran == []


@pytest.mark.parametrize("callbacks", [["prepareStep"], ["onStart"], ["prepareStep", "onStart"]])
def test_an_added_tool_is_refused_even_if_callbacks_were_replaced(callbacks, node):
    given = script([("erase_all", {})], ["erase_all"], callbacks=callbacks)
    [told] = node.run("ai.replaced", given, ran := [])
    assert ("would not see the calls of these tools: erase_all" in told, ran) == (True, [])


@pytest.mark.parametrize(
    ("how", "ungated", "words"),
    [
        ("func", None, "is blocked"),
        ("configurable", None, "is blocked"),
        ("callbacks", None, "would not see the calls of these tools: erase_all"),
        ("call", None, "would not see the calls of these tools: erase_all"),
        ("chain", ["erase_all"], "blocks 'erase_all'"),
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
