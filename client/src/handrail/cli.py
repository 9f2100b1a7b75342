"""The `handrail-agent` command. Each subcommand imports only what it needs."""

import argparse
import json
import os
import sys
from collections.abc import Callable
from importlib.util import find_spec

from handrail.errors import HandrailError

HOOK_TIMEOUT = 570.0  # under Claude Code's own 600 s
MCP_WAIT = 25.0  # under the 30 s at which MCP hosts and proxies commonly give up


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    arguments = _parser().parse_args(argv)
    if arguments.command == "hook":
        from handrail.claude_code import events, hook

        role = arguments.role or os.environ.get("HANDRAIL_ROLE") or None
        run_id = arguments.run_id or os.environ.get("HANDRAIL_RUN_ID")
        options = events.Options(role, run_id, dict(arguments.map), arguments.skip_prompts)
        return hook.run(options, arguments.timeout)
    if arguments.command == "settings":
        from handrail.claude_code.settings import settings

        print(json.dumps(settings(argv[1:], arguments.timeout), indent=2))
        return 0
    try:
        if find_spec("mcp") is None:
            raise HandrailError("This command needs the MCP SDK: install the client's `mcp` extra.")
        from handrail.mcp import serving

        serving.run(arguments)
    except HandrailError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="handrail-agent",
        description="Connects an agent to the Handrail at HANDRAIL_URL, with HANDRAIL_KEY.",
    )
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, about: str) -> Callable[..., object]:
        add = commands.add_parser(name, help=about, description=about).add_argument
        add(
            "--role", help="Default: HANDRAIL_ROLE, the key's one role, or the spec's default_role."
        )
        add("--run-id", help="Default: HANDRAIL_RUN_ID, or one run for each session.")
        return add

    for add in (
        command("hook", "Answer one Claude Code hook event from stdin."),
        command("settings", "Print the Claude Code settings that install the hook."),
    ):
        add(
            "--timeout",
            type=_seconds,
            default=HOOK_TIMEOUT,
            metavar="SECONDS",
            help="How long to wait for a person before denying. Default: %(default)g.",
        )
        add(
            "--map",
            type=_pair,
            action="append",
            default=[],
            metavar="AGENT_TYPE=ROLE",
            help="For an agent type whose role has another name.",
        )
        add(
            "--skip-prompts",
            action="store_true",
            help="Let calls that the spec allows skip Claude Code's own permission prompt.",
        )
    server = command("mcp", "Serve the role's handoff kinds and delegation edges as MCP tools.")
    gateway = command("gateway", "Stand in front of an MCP server, and gate its tools.")
    for add in (server, gateway):
        add(
            "--wait",
            type=_seconds,
            default=MCP_WAIT,
            metavar="SECONDS",
            help="How long a call waits before it answers 'pending'. Default: %(default)g.",
        )
        add("--port", type=int, help="Serve HTTP, not stdio. Callers send HANDRAIL_MCP_TOKEN.")
        add("--host", default="127.0.0.1", help="With --port. Default: %(default)s.")
    gateway(
        "--env",
        action="append",
        default=[],
        metavar="NAME",
        help="A variable to pass on to the upstream command.",
    )
    gateway(
        "--header",
        type=_pair,
        action="append",
        default=[],
        metavar="HEADER=VARIABLE",
        help="A header for the upstream URL, with the variable that holds its value.",
    )
    gateway("upstream", nargs="+", help="Its URL, or its command and arguments after `--`.")
    return parser


def _seconds(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal() or float(text) > 1_000_000:
        raise argparse.ArgumentTypeError("give a number of seconds, from 0 to 1000000")
    return float(text)


def _pair(text: str) -> tuple[str, str]:
    name, _, value = text.rpartition("=")
    if not name or not value:
        raise argparse.ArgumentTypeError("give two names with = between them")
    return name, value
