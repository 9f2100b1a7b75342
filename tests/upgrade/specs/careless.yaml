# Release 0.1.0 applied this, faults and all. It must go on loading, whatever `check` says of it.
workflow: careless
slas:
  finance: {team: finance, within: 4 h}
  board: {team: board, within: 8 h}
oversight: finance
steps:
  - {id: assess}
  - {id: grade}
  - {id: settle}
  - {id: grant}
  - {id: publish}
  - {id: shred, irreversible: true}
agent_roles:
  - role_id: bot
    owned_units: [assess, grade, settle, grant, publish, shred]
    tool_authorities:
      - {tool_id: "pay-*", invocation_rule: human-approval, title: "Pay {facts.nope}", sla_ref: finance}
      - tool_id: pay-wire
        invocation_rule: human-approval
        ask_when: arguments.amount > 10000
        approvals: 2
        sla_ref: board
      - {tool_id: push, invocation_rule: auto, deny_when: arguments.force == true}
      - {tool_id: refund, invocation_rule: auto}
      - {tool_id: ping, invocation_rule: auto}
    policies:
      - id: refunds
        type: action_limit
        rules:
          - {target: {pattern: refund, attributes: {max_per_day: 100}}}
          - {target: {pattern: refund}, condition: arguments.amount > 1000}
      - id: pings
        type: rate_limit
        rules:
          - {target: {pattern: ping, attributes: {max_per_run: 2}}}
    hitl_handoffs:
      - handoff_id: claim
        step: assess
        trigger: amount > $500
        payload_to_human: [amount]
        outcomes: [approve, fraud]
        resume_branch: settle
        sla_ref: finance
      - handoff_id: permit
        step: grade
        trigger: band in {low, unknown}
        payload_to_human: [applicant]
        outcomes: [afwijzen, verlenen]
        resume_branch: grant
        sla_ref: finance
      - handoff_id: notice
        payload_to_human: [text]
        outcomes: [ok, declined]
        resume_branch: publish
        sla_ref: finance
