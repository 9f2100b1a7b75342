"""What the client sends for the reviewer besides the call, and the files that come back."""

import io
import json
from contextlib import suppress
from urllib.parse import quote, urlencode

import pytest
from langchain_core.tools import StructuredTool
from pydantic import SecretStr

from handoffs.actions.attachments import add_attachment
from handrail import Handrail, Refused
from handrail.adapters.conversation import context_of
from handrail.background import masked
from handrail.langgraph import gated
from handrail.testing import FakeHandrail
from handrail.values import MASK, Secret
from tests.cast import caller, decide, opened
from tests.client.frameworks import FRAMEWORKS


def pay(amount: int, token: SecretStr) -> str:
    """Pays."""
    return "Paid"


def test_facts_and_context_may_be_functions_of_the_call_and_keep_its_secrets():
    gate = Handrail().tool(
        facts=lambda tool, sent: {"tool": tool, "cents": sent["amount"] * 100},
        context=lambda _, sent: {"messages": [{"role": "user", "content": "Use hunter2, please"}]},
    )
    with FakeHandrail() as fake:
        fake.allow("pay")
        gate(pay)(5, Secret("hunter2"))
    [asked] = fake.asked
    assert asked.request["facts"] == {"tool": "pay", "cents": 500}
    assert asked.request["context"]["messages"][0]["content"] == f"Use {MASK}, please"


@pytest.mark.parametrize("name", ["tool-node", "langchain-batched", "openai-agents", "pydantic-ai"])
@pytest.mark.parametrize("is_sent", [True, False])
def test_an_adapter_sends_the_conversation_only_if_asked_to(name, is_sent):
    with FakeHandrail() as fake:
        fake.allow("pay")
        calls = [("pay", {"amount": 5, "token": "hunter2"})]
        FRAMEWORKS[name](calls, [], functions=[pay], **({"conversation": True} if is_sent else {}))
    [asked] = fake.asked
    assert "hunter2" not in str(asked.request)
    assert ("context" in asked.request) == is_sent
    if is_sent:
        *said, call = asked.request["context"]["messages"]
        assert said == [{"role": "user", "content": "Go"}] * (name != "tool-node")
        assert call["tool_calls"][0]["function"] == {"name": "pay"}


def log_in(token: SecretStr) -> str:
    """Logs in."""
    text = token.get_secret_value()
    raise ValueError(f"{text} {quote(text)} {quote(text, safe='')} {urlencode({'k': text})}")


@pytest.mark.parametrize("name", ["decorator", "tool-node", "openai-agents", "pydantic-ai"])
def test_a_tools_error_is_reported_without_its_secrets_even_in_a_url(name):
    text = "hunter2+a b/c=="
    with FakeHandrail() as fake, suppress(Exception):
        fake.approve("log_in")
        if name == "decorator":
            Handrail().tool(log_in)(SecretStr(text))
        else:
            FRAMEWORKS[name]([("log_in", {"token": text})], [], functions=[log_in])
    assert f"{MASK} {MASK} {MASK} k={MASK}" in fake.asked[0].result["detail"]


@pytest.mark.parametrize("text", ["hunter2@x$ =/", "hunter2\"é'\\", "hunter2%41é"])
def test_a_secret_is_masked_however_a_url_json_or_repr_escapes_it(text):
    quoted = [quote(text, safe="$=%"), json.dumps(text), json.dumps(json.dumps(text)), repr(text)]
    assert "hunter2" not in " ".join(masked(quoted, [text]))
    assert masked("/a%20b 5%", [text]) == "/a%20b 5%"


def test_a_tools_error_is_reported_without_a_secret_that_only_a_json_schema_marks():
    def fail(token):
        raise ValueError(f"Bad {token}")

    schema = {"type": "object", "properties": {"token": {"type": "string", "format": "password"}}}
    tool = gated(StructuredTool(name="fail", description="Fails.", args_schema=schema, func=fail))
    with FakeHandrail() as fake:
        fake.approve("fail")
        with pytest.raises(ValueError, match="hunter2"):
            tool.invoke({"token": "hunter2"})
    assert fake.asked[0].result["detail"] == f"ValueError: Bad {MASK}"


def test_a_report_of_your_own_keeps_the_approved_secrets():
    handrail, sent = Handrail(), {"token": SecretStr("hunter2")}
    with FakeHandrail() as fake:
        fake.approve("pay")
        for approval in (handrail.ask("pay", sent), handrail.check_tool("pay", sent)):
            handrail.report(approval, ok=False, detail="Bad hunter2")
    assert [each.result["detail"] for each in fake.asked] == [f"Bad {MASK}"] * 2


def test_a_secret_stays_masked_in_the_conversations_of_later_calls():
    def call(id, arguments):
        return {"type": "function_call", "call_id": id, "name": "pay", "arguments": arguments}

    items = [
        {"role": "system", "content": "House rules"},
        {"role": "user", "content": "x" * 1996 + "hunter2"},
        call("secret-1", '{"token": "hunter2"}'),
    ]
    first = context_of(items, "secret-1", {"token": Secret("hunter2")})
    later = context_of([*items, call("secret-2", "{}")], "secret-2", {})
    assert not any(kept in f"{first}{later}" for kept in ("hunt", "House rules"))


def test_an_agent_downloads_the_files_on_a_decision(web, agent, clerk):
    file, _ = add_attachment("permit.pdf", io.BytesIO(b"%PDF-\xff"), actor=caller(clerk))
    handoff = decide(clerk, opened(agent), attachments=[file.id])
    handrail = Handrail(web.url, agent.key)
    decision = handrail.resume(str(handoff.id))
    assert [handrail.download(decision, id) for id in decision.attachments] == [b"%PDF-\xff"]
    with pytest.raises(Refused):
        handrail.download(decision, decision.id)


def test_the_fake_gives_files_on_a_decision():
    with FakeHandrail() as fake:
        fake.approve("permit", attachments=[b"Stamped"])
        decision = Handrail().ask("permit", {"site": "A"})
        assert Handrail().download(decision, decision.attachments[0]) == b"Stamped"


def test_a_secret_is_masked_in_json_whichever_characters_its_writer_escapes():
    secrets = ["hunter2 ä/&😀"]
    reply = r'{"key": "hunter2 \u00E4\/\u0026\ud83d\ude00"}'
    for text in (reply, json.dumps({"reply": reply})):
        assert f'{{"key": "{MASK}"}}' in masked(text, secrets)
    other = r"C:\new \u00e4\/"
    assert masked(other, secrets) == other


@pytest.mark.parametrize("secret", ["hunter2\n", " hunter2 ", "first line\r\nhunter2\r\n"])
def test_a_secret_is_masked_when_it_is_quoted_trimmed_or_a_line_at_a_time(secret):
    assert masked("Bad header: hunter2.", [secret]) == f"Bad header: {MASK}."
