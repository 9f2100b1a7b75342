"""LangGraph and LangChain agents, with their questions and tool calls put to Handrail."""

from handrail.langgraph.approvals import (
    Approval,
    arequest_approval,
    ause_approval,
    request_approval,
    use_approval,
)
from handrail.langgraph.nodes import aask, ask
from handrail.langgraph.running import aanswer, ainvoke, answer, astream, invoke, stream
from handrail.langgraph.tools import gated

__all__ = [
    "Approval",
    "aanswer",
    "aask",
    "ainvoke",
    "answer",
    "arequest_approval",
    "ask",
    "astream",
    "ause_approval",
    "gated",
    "invoke",
    "request_approval",
    "stream",
    "use_approval",
]
