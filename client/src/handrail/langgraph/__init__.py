"""LangGraph and LangChain agents, with their questions and tool calls put to Handrail."""

from handrail.langgraph.nodes import aask, ask
from handrail.langgraph.running import aanswer, ainvoke, answer, astream, invoke, stream
from handrail.langgraph.tools import gated

__all__ = ["aanswer", "aask", "ainvoke", "answer", "ask", "astream", "gated", "invoke", "stream"]
