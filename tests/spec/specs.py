"""Specs for the tests: the manual's examples, and small builders."""

import re
from textwrap import dedent, indent

from roles_app.spec import load
from tests.harness import CHECKOUT

MANUAL = (CHECKOUT / "docs/reference/spec.md").read_text()
EXAMPLES = re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)


def example(word):
    """The one example in the manual that holds `word`."""
    (text,) = (text for text in EXAMPLES if word in text)
    return text


def report(text):
    return load(dedent(text).encode(), name="trial")


def compiled(text):
    result = report(text)
    assert result.ok, result.findings
    return result.spec


def errors(text):
    return [finding.code for finding in report(text).errors]


def role(body="", top=""):
    """A spec with the role `a`, which has the keys in `body`."""
    return f"{dedent(top)}\nagent_roles:\n  - role_id: a\n{indent(dedent(body), '    ')}\n"


def handoff(body="", top="", keys=""):
    """A spec with the handoff `h`. The keys in `body` replace the usual ones."""
    usual = {"payload_to_human": "[x]", "resume_branch": "go", "sla_ref": "Desk - 1 h"}
    lines = [f"{k}: {v}" for k, v in usual.items() if not re.search(f"(?m)^ *{k}:", body)]
    text = indent("\n".join([*lines, dedent(body)]), "    ")
    return role(f"{dedent(keys)}\nhitl_handoffs:\n  - handoff_id: h\n{text}", top)


def tools(*rules, top="", keys=""):
    """A spec whose role has tool rules, each written as `NAME RULE, key: value`."""
    lines = []
    for rule in rules:
        name, rest = rule.split(" ", 1)
        lines.append(f"  - {{tool_id: '{name}', invocation_rule: {rest}}}")
    return role("\n".join([dedent(keys), "tool_authorities:", *lines]), top)
