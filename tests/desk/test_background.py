"""What a reviewer is shown around a request: why, the conversation, and earlier sign-offs."""

import random

import pytest

from handoffs.audit.erasure import erase_handoffs
from handoffs.models import Handoff
from handoffs.pages.values import chat
from handoffs.queries.documents import document, page_path
from roles_app import spec
from roles_app.spec import conditions
from roles_app.spec.wording import in_words
from tests.cast import apply, decide, opened
from tests.desk.forms import words
from tests.desk.travel import OPENAI, TRAVEL, cancel, signed
from tests.harness import browser_of

ANTHROPIC = [
    OPENAI[0],
    {"role": "user", "content": [{"type": "text", "text": OPENAI[1]["content"]}]},
    {
        "role": "assistant",
        "content": [
            {"type": "tool_use", "id": "c1", "name": "lookup", "input": {"who": "Ana", "pin": 4711}}
        ],
    },
    {
        "role": "user",
        "content": [
            {
                "type": "tool_result",
                "tool_use_id": "c1",
                "content": [{"type": "text", "text": '{"fare": 6178}'}],
            }
        ],
    },
    OPENAI[4],
]


def page_of(user, handoff):
    return browser_of(user).get(page_path(handoff))


def between(page, start, end):
    return words(page).partition(start)[2].partition(end)[0]


def test_a_call_says_its_rule_with_the_values_that_it_read(bot, signer):
    handoff = cancel(bot, facts={"amount": 6178, "tier": "<b>gold</b>"})
    page = page_of(signer, handoff)
    why = between(page, "Why you are asked", "The request")
    assert "“Cancel booking” needs a person when Amount is more than 500 and Pin is not “0”." in why
    assert "Amount, says the agent: 6178" in why
    assert "Pin: **********" in why
    assert "Facts that the agent claims Amount 6178 Tier <b>gold</b>" in words(page)
    assert "<b>gold" not in page.text
    assert "4711" not in words(page)
    assert handoff.title == "Cancel ZF4, refunding 6178"
    decide(signer, handoff, edits={"booking": "ZF5"})
    assert "Cancel ZF5, refunding 6178" in words(page_of(signer, handoff))


def test_a_missing_fact_is_given_as_the_reason(bot, signer):
    why = between(page_of(signer, cancel(bot, facts={})), "Why you are asked", "The request")
    assert "could not be worked out" in why
    assert "Amount: not sent" in why


def test_the_reason_is_that_of_the_version_that_asked(bot, signer):
    handoff = cancel(bot)
    apply(TRAVEL.replace("> 500 ", "> 100 "))
    assert "more than 500" in words(page_of(signer, handoff))


def test_facts_go_with_the_rest_when_a_handoff_is_erased(bot, signer):
    handoff = decide(signer, cancel(bot), "reject", rationale="No")
    erase_handoffs([handoff.id], actor="test", reason="Asked")
    assert "6178" not in words(page_of(signer, handoff))
    assert document(Handoff.objects.get(id=handoff.id))["facts"] == {}


def test_a_trigger_shows_only_the_facts_that_it_read(api, bot, checker):
    step = api(bot).post("/steps", {"step": "assess", "run_id": "trip"}).data
    api(bot).post(f"/steps/{step['id']}/result", {"facts": {"risk": 9, "diary": "private"}})
    payload = {"booking": "ZF4", "fee": 90}
    shown = words(page_of(checker, opened(bot, "first-check", payload, run_id="trip")))
    assert "“Assess” needs a person when Risk is at least 7. Risk, says the agent: 9" in shown
    assert "private" not in shown
    unprompted = opened(bot, "first-check", payload, run_id="other")
    assert "the agent chose to ask" in words(page_of(checker, unprompted))


def test_a_stage_says_why_it_is_needed_and_a_plain_handoff_says_nothing(bot, signer):
    staged, plain = (opened(bot, "second-check", {"booking": name}) for name in ("VIP", "ZF4"))
    assert "The stage “Board” is needed when Booking is “VIP”." in words(page_of(signer, staged))
    assert "Why you are asked" not in words(page_of(signer, plain))


@pytest.mark.parametrize(
    ("formula", "said"),
    [
        ("a >= 5 || (b < 2.5 && vip)", "A is at least 5 or (B is less than 2.5 and VIP is yes)"),
        ("band in ['low', 'unknown']", "BAND is one of “low”, “unknown”"),
        ("a == 'x > y'", "A is “x > y”"),
        ("!(a > 5)", None),
        ("a - b > 5", None),
        ("size(a) > 5", None),
        ("'x' in a", None),
    ],
)
def test_only_a_plain_condition_is_put_in_words(formula, said):
    assert in_words(conditions.parse(formula), str.upper) == said


@pytest.mark.parametrize("messages", [OPENAI, ANTHROPIC], ids=["openai", "anthropic"])
def test_either_form_of_conversation_reads_as_the_same_chat(bot, signer, messages):
    page = page_of(signer, cancel(bot, context={"messages": messages, "channel": "phone"}))
    assert between(page, "The conversation, as the agent tells it", "Background").strip() == (
        "Show 1 earlier The agent's instructions Follow the policy. "
        "User Cancel my trip <script>alert(1)</script> "
        "Called lookup Who Ana Pin ********** Result from lookup Fare 6178 "
        "Agent That refunds 6178. Go ahead?"
    )
    assert "<script>alert" not in page.text
    assert "Channel phone" in words(page)


def test_a_long_conversation_keeps_its_latest_turns_in_view():
    found = chat.chat([{"role": "user", "content": f"Turn {n}"} for n in range(1000)], {})
    assert "Turn 999" in found.latest[-1].html
    assert (len(found.latest), len(found.earlier), found.left_out) == (4, 296, 700)


def test_no_malformed_conversation_breaks_the_page_or_becomes_markup():
    pick = random.Random(7)
    keys = ("role", "type", "content", "text", "tool_calls", "function", "arguments", "name", "id")
    leaves = (None, 3, "<i>", "user", "tool", "text", "tool_use", "tool_result", '{"a":', "[1e999]")

    def junk(depth):
        if depth == 0 or pick.random() < 0.4:
            return pick.choice(leaves)
        if pick.random() < 0.4:
            return [junk(depth - 1) for _ in range(2)]
        return {key: junk(depth - 1) for key in pick.sample(keys, 4)}

    drawn = 0
    for _ in range(1500):
        role = pick.choice(["user", "assistant", "tool", "system", "<i>"])
        messages = [{"role": role, "content": junk(4), "tool_calls": junk(3)}]
        if found := chat.chat(messages, {"masked": ["name"]}):
            drawn += 1
            assert not any("<i>" in turn.html for turn in (*found.earlier, *found.latest))
    assert drawn > 1000


def sign_offs_for(signer, bot, payload, run_id="trip"):
    page = page_of(signer, opened(bot, "second-check", payload, run_id=run_id))
    return between(page, "Earlier sign-offs", "Your decision"), page


def test_an_earlier_sign_off_marks_what_differs_and_shows_no_other_value(bot, checker, signer):
    first = signed(bot, checker, edits={"fee": 80})
    shown, page = sign_offs_for(signer, bot, {"booking": "ZF4", "fee": 800})
    assert "checker@example.org chose “Approve”" in shown
    assert "Receipts seen They changed: Fee From 90 to 80" in shown
    assert "differs from what was approved there. Fee From 80 to 800" in shown
    assert "Asthma" not in page.text
    assert str(first.id) not in page.text

    assert "are as approved" in sign_offs_for(signer, bot, {"booking": "ZF4", "fee": 80})[0]
    assert "Fee Removed 80" in sign_offs_for(signer, bot, {"booking": "ZF4"})[0]
    assert "Nobody has decided" in sign_offs_for(signer, bot, {"booking": "ZF4"}, "other")[0]
    assert "Receipts seen" in words(page_of(signer, cancel(bot)))


def test_a_rejected_or_erased_sign_off_does_not_read_as_a_match(bot, checker, signer):
    rejected = signed(bot, checker, "reject")
    shown = sign_offs_for(signer, bot, {"booking": "ZF4", "fee": 90})[0]
    assert "Rejected" in shown
    assert "as approved" not in shown
    erase_handoffs([rejected.id], actor="test", reason="Asked")
    shown = sign_offs_for(signer, bot, {"booking": "ZF4", "fee": 90})[0]
    assert "has been erased" in shown
    assert "Receipts" not in shown


@pytest.mark.parametrize(
    ("name", "codes"), [("frist-check", {"unknown-handoff"}), ("'tool:cancel_booking'", set())]
)
def test_shows_must_name_a_kind(name, codes):
    report = spec.load(TRAVEL.replace("[first-check]", f"[{name}]").encode(), name="spec")
    assert {error.code for error in report.errors} == codes
