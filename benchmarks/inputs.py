"""Made-up specs, agent files and payloads of any size, for timing the features."""

import json
import random

_ROLE = """
  - role_id: role-{n}
    purpose: Looks after the orders of region {n}.
    owned_units: [gather-{n}, file-{n}]
    read_only_sources: [orders]
    tool_authorities:
      - {{tool_id: search, invocation_rule: auto}}
      - {{tool_id: "region{n}_*", invocation_rule: auto}}
      - {{tool_id: pay-{n}, invocation_rule: human-approval, sla_ref: Reviewers - 4 h}}
      - {{tool_id: "admin_*", invocation_rule: blocked}}
    hitl_handoffs:
      - handoff_id: review-{n}
        step: gather-{n}
        trigger: amount > 100
        payload_to_human: [{{name: rows, editable: true}}]
        resume_branch: file-{n}
        sla_ref: Reviewers - 4 h
    edges: [{{to: role-{next}, brief: [question], deliverable: [answer]}}]
    behaviors:
      - {{id: greet, trigger: {{event: order_arrived}}, actions: [{{message: Say hello.}}]}}
    metrics:
      - id: time-to-answer
        type: histogram
        labels: [channel]
        buckets: [5, 10, 30, 60]
        target: {{operator: "<=", value: 300, period: 14 d}}
    policies:"""
_POLICY = """
      - id: limit-{p}
        type: rate_limit
        rules:
          - target: {{pattern: search, attributes: {{max_per_hour: 1000000}}}}
            condition: size(arguments.words) > {p}"""
_AGENT_FILE = """---
name: agent-{n}
description: Reads the code of part {n} and reports on it.
tools: Read, Grep, Glob
---
{prompt}
"""


def spec(workflow, *, roles, policies):
    """A ring of roles. The first has `policies` policies, and the others two."""
    parts = [f"workflow: {workflow}\nagent_roles:"]
    for n in range(roles):
        parts.append(_ROLE.format(n=n, next=(n + 1) % roles))
        parts += [_POLICY.format(p=p) for p in range(2 if n else policies)]
    return "".join(parts) + "\n"


def write_agent_files(folder, count):
    folder.mkdir()
    for n in range(count):
        prompt = f"Read each file of part {n}, and say what could go wrong in it.\n" * 40
        (folder / f"agent-{n}.md").write_text(_AGENT_FILE.format(n=n, prompt=prompt))


def table(size):
    """Rows of an order, a little under `size` bytes as JSON."""
    dice = random.Random(size)

    def row():
        sku, price = dice.randbytes(4).hex(), dice.randrange(10_000, 99_999) / 100
        return {"sku": sku, "name": f"Spare part {dice.randrange(1000, 9999)}", "price": price}

    return {"rows": [row() for _ in range(size // len(json.dumps([row()])) * 98 // 100)]}
