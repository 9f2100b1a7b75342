"""Tool results."""

from mcp.types import CallToolResult, TextContent

from handrail import values
from handrail.wire import Json


def text(message: str) -> TextContent:
    return TextContent(type="text", text=message)


def failure(message: str) -> CallToolResult:
    return CallToolResult(content=[text(message)], is_error=True)


def structured(fields: Json) -> CallToolResult:
    """The SDK writes a number that no float can hold as a string, so no digit is lost."""
    return CallToolResult(content=[text(values.dumps(fields))], structured_content=fields)
