"""An MCP server for the gateway to stand in front of. Its tools say what they were called with."""

import os

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("orders")
ran = []


@server.tool()
def refund(order_id: str, amount: float) -> float:
    if order_id == "closed":
        raise ToolError("The account is closed.")
    ran.append(("refund", amount))
    return amount


@server.tool()
def look_up(name: str) -> str:
    ran.append(("look_up", name))
    return os.environ.get(name, "unset")


@server.tool(name="ERASE_order")
def erase() -> None:
    ran.append("erase")


@server.tool()
def unlisted() -> None:
    ran.append("unlisted")


if __name__ == "__main__":
    server.run()
