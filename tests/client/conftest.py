import os

import pytest

from handrail import Handrail
from tests.cast import apply, make_agent, make_user
from tests.client.support import SHOP, Reviewer

# No framework may trace or report to anyone, in this process or in those that it starts.
os.environ |= {
    "LANGSMITH_TRACING": "false",
    "LANGSMITH_TRACING_V2": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_BANNER": "1",
}


@pytest.fixture
def connect(web, monkeypatch):
    """Applies a spec, and points the environment at an agent that holds those roles."""

    def connect(spec, *roles):
        agent = make_agent(f"{roles[0]}-bot", apply(spec).workflow_id, roles)
        monkeypatch.setenv("HANDRAIL_URL", web.url)
        monkeypatch.setenv("HANDRAIL_KEY", agent.key)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        return agent

    return connect


@pytest.fixture
def shop(connect):
    return connect(SHOP, "support-agent")


@pytest.fixture
def handrail(shop):
    with Handrail() as client:
        yield client


@pytest.fixture
def reviewer(web):
    return Reviewer(make_user("clerk@example.org", "finance"))
