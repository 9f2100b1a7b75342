"""The OpenAI Agents SDK's tool approvals, answered through Handrail."""

from handrail.openai_agents.running import run
from handrail.openai_agents.tools import gated

__all__ = ["gated", "run"]
