"""The `handrail-agent` command. Each subcommand imports only what it needs."""

from __future__ import annotations

import sys

from handrail.claude_code import hook
from handrail.claude_code.options import DEFAULT_TIMEOUT, Options, is_seconds

TYPE_CHECKING = False
if TYPE_CHECKING:
    import argparse
    from collections.abc import Callable

MCP_WAIT = 25.0  # under the 30 s at which MCP hosts and proxies commonly give up


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    if argv[:1] == ["hook"] and (options := Options.parse(argv[1:])):
        hook.run(options)
    arguments = _parser().parse_args(argv)
    if arguments.command not in ("hook", "settings", "claude"):
        return _serve_mcp(arguments)
    options = Options()
    for name in ("role", "run_id", "timeout", "skip_prompts"):
        setattr(options, name, getattr(arguments, name))
    options.roles = dict(arguments.map)
    if arguments.command == "hook":
        hook.run(options)
    if arguments.command == "claude":
        from handrail.claude_code.launch import launch

        return launch(options, arguments.arguments)
    from handrail.claude_code.settings import print_settings

    print_settings(options)
    return 0


def _serve_mcp(arguments: argparse.Namespace) -> int:
    from importlib.util import find_spec

    from handrail.errors import HandrailError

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
    import argparse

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

    claude = command("claude", "Start Claude Code with the hook.")
    claude("arguments", nargs="*", help="Claude Code's own arguments, after `--`.")
    for add in (
        claude,
        command("hook", "Answer one Claude Code hook event from stdin."),
        command("settings", "Print the Claude Code settings that install the hook."),
    ):
        add(
            "--timeout",
            type=_seconds,
            default=DEFAULT_TIMEOUT,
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
    server = command(
        "mcp", "Serve MCP tools with which a role asks people and works with its team."
    )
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
    from argparse import ArgumentTypeError

    if not is_seconds(text):
        raise ArgumentTypeError("give a number of seconds, from 0 to 1000000")
    return float(text)


def _pair(text: str) -> tuple[str, str]:
    from argparse import ArgumentTypeError

    name, _, value = text.rpartition("=")
    if not name or not value:
        raise ArgumentTypeError("give two names with = between them")
    return name, value
