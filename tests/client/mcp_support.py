"""Ways to call an MCP server in a test, and to run the gateway."""

import re
import subprocess
import sys
from contextlib import contextmanager
from functools import wraps

from tests.client.support import COMMAND, Background, environment

UPSTREAM = ["--", sys.executable, "-m", "tests.client.upstream"]
TOKEN = "a-secret-of-some-length"


def asynchronous(test):
    """Runs an async test on a thread of its own, where no other test's event loop is running."""

    @wraps(test)
    def run(**fixtures):
        Background(test, **fixtures).result()

    return run


async def names(client):
    return [tool.name for tool in (await client.list_tools()).tools]


async def answer(client, tool, arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.structured_content


async def refusal(client, tool, arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return result.content[0].text


@contextmanager
def served(*arguments, **env):
    command = [*COMMAND, "gateway", "--port", "0", *arguments]
    env = environment(HANDRAIL_MCP_TOKEN=TOKEN, **env)
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://\S+", process.stderr.readline())[0]
        finally:
            process.terminate()
