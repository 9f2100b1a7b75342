"""An MCP server for the gateway to stand in front of. Its tools say what they were called with."""

import os
from datetime import date

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel, SecretStr

server = MCPServer("orders")
ran = []


@server.tool()
def refund(order_id: str, amount: float) -> float:
    if log := os.environ.get("RAN"):
        with open(log, "a") as file:
            print(order_id, file=file)
    if order_id == "crash":
        os._exit(1)
    if order_id == "closed":
        raise ToolError("The account is closed.")
    ran.append(("refund", amount))
    return amount


@server.tool()
def look_up(name: str) -> str:
    ran.append(("look_up", name))
    return str(os.getpid()) if name == "PID" else os.environ.get(name, "unset")


class Options(BaseModel):
    dry_run: bool = False
    owner: str | None = None


@server.tool()
def book_purge(
    folder: str,
    keep_days: int = 0,
    permanent: bool = True,
    labels: str | list[str] = "all",
    before: date | None = None,
    memo: str | None = None,
    options: Options | None = None,
    password: SecretStr | None = None,
) -> None:
    arguments = locals() | {"password": password and password.get_secret_value()}
    ran.append(arguments | {"options": options and options.model_dump(exclude_unset=True)})


@server.tool()
def book_nothing() -> None:
    ran.append("book_nothing")


@server.tool(name="ERASE_order")
def erase() -> None:
    ran.append("erase")


@server.tool()
def unlisted() -> None:
    ran.append("unlisted")


if __name__ == "__main__":
    server.run()
