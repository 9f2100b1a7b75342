"""Workflows for these tests."""

from handoffs.domain import jsontext

OFFICE = """
workflow: office
default_role: secretary
completion_owner: secretary
oversight: Board - 8 h
steps:
  - {id: take-minutes, class: judgment, next: [publish-minutes]}
  - {id: publish-minutes, class: deterministic, irreversible: true, next: [sign-minutes]}
  - {id: sign-minutes, class: unsafe-to-automate}
agent_roles:
  - role_id: secretary
    description: Keeps the record of meetings.
    instructions: Write in the past tense.
    goals: [Every decision has an owner]
    persona: {tone: dry}
    tier: orchestrator
    skills:
      required: [{name: calendar, min_version: "1.10"}, transcription]
      optional: [translation]
    owned_units: [take-minutes, publish-minutes]
    prohibited_actions: [May not quote anyone by name]
    tool_authorities:
      - {tool_id: "wiki-*", invocation_rule: auto, scope_constraint: The minutes space only}
      - {tool_id: wiki-delete, invocation_rule: blocked}
      - {tool_id: Bash, invocation_rule: blocked}
      - {tool_id: mail, invocation_rule: human-approval, sla_ref: Post room - 1 h,
         deny_when: size(arguments.to) > 50}
    policies:
      - id: gentle
        type: rate_limit
        rules: [{target: {pattern: "wiki-*", attributes: {max_per_minute: 600}}}]
    hitl_handoffs:
      - handoff_id: approve-minutes
        title: "Minutes of {meeting.topic}"
        step: take-minutes
        trigger: always
        payload_to_human:
          - meeting.topic
          - {name: meeting.size, schema: {type: integer}, optional: true}
          - name: votes
            schema: {$defs: {n: {type: integer}}, type: array, items: {$ref: "#/$defs/n"}}
        resume_branch: publish-minutes
        sla_ref: Chairs - 2 h
    edges:
      - {to: archivist, brief: [year], deliverable: [boxes]}
    behaviors:
      - {id: greet, context: meeting, trigger: {event: joined}, actions: [{message: Say hello.}]}
      - {id: reply, context: chat, trigger: {event: joined}, actions: [{message: Answer.}]}
      - {id: tidy, context: autonomous, trigger: {event: joined}, actions: [{workflow: tidy}]}
      - {id: log, priority: 5, trigger: {event: joined}, actions: [{tool: wiki-append}]}
      - {id: never, enabled: false, trigger: {event: joined}, actions: [{message: No.}]}
      - {id: prepare, trigger: {schedule: 15 minutes before meeting}, actions: [{workflow: read}]}
      - {id: chase, trigger: {schedule: 1 hour after meeting}, actions: [{workflow: chase}]}
      - {id: hurry, trigger: {condition: minutes_over > 10}, actions: [{message: Wrap up.}]}
      - {id: recap, trigger: manual, actions: [{message: Recap the week.}]}
      - {id: reflect, trigger: {event: tool.denied}, actions: [{message: Reread your card.}]}
      - {id: dig-out, trigger: {condition: metrics.backlog > 20}, actions: [{workflow: dig}]}
      - {id: own-up, trigger: {event: metric.critical}, actions: [{message: Explain.}]}
    metrics:
      - {id: meetings, type: counter, labels: [room], target: {value: 3, period: 7 d}}
      - {id: words, type: counter}
      - id: backlog
        type: gauge
        labels: [room]
        target: {operator: "<=", value: 10, warning_threshold: 15, critical_threshold: 30}
      - id: delay
        type: histogram
        unit: seconds
        buckets: [10, 50]
        target: {operator: "<", value: 96, period: 1 h}
      - {id: score, type: summary, target: {value: 4}}
  - role_id: archivist
    tier: analyst
    behaviors:
      - {id: shelve, trigger: {event: adjourned}, actions: [{workflow: shelve}]}
      - {id: close, trigger: {schedule: 10 min after run.completed}, actions: [{workflow: close}]}
  - {role_id: chair, accountability_attribution: human, owned_units: [sign-minutes]}
"""
MINUTES = {
    "kind": "approve-minutes",
    "payload": {"meeting": {"topic": "Budget"}, "votes": [3, 1]},
    "recommendation": {"outcome": "approve"},
    "sources": [{"name": "recording", "confidence_band": "high"}],
}


def ticking(cron, **trigger):
    behavior = {
        "id": "tick",
        "context": trigger.pop("context", "always"),
        "trigger": {"schedule": cron, **trigger},
        "actions": [{"message": "Tick."}],
    }
    role = {"role_id": "ringer", "behaviors": [behavior]}
    return jsontext.dumps({"workflow": "tower", "agent_roles": [role]})


def sprawl(size):
    """One orchestrator over a chain of roles, each with a step, a handoff and some rules."""
    steps = [{"id": f"step-{n}", "next": [f"step-{n + 1}"]} for n in range(size - 1)]
    roles = [
        {
            "role_id": f"role-{n}",
            "tier": "analyst" if n else "orchestrator",
            "owned_units": [f"step-{n}"],
            "prohibited_actions": [f"May not open drawer {n}"],
            "tool_authorities": [{"tool_id": f"tool-{n}", "invocation_rule": "blocked"}],
            "hitl_handoffs": [
                {
                    "handoff_id": f"ask-{n}",
                    "trigger": "doubt > 1",
                    "payload_to_human": ["doubt"],
                    "resume_branch": f"step-{min(n + 1, size - 1)}",
                    "sla_ref": "Chairs - 1 h",
                }
            ],
        }
        for n in range(size)
    ]
    steps.append({"id": f"step-{size - 1}"})
    return jsontext.dumps({"workflow": "sprawl", "steps": steps, "agent_roles": roles})
