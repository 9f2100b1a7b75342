"""Pydantic AI's tool calls, put to Handrail."""

from handrail.pydantic_ai.gate import HandrailGate

__all__ = ["HandrailGate"]
