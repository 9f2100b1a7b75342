workflow: bench
slas:
  review:
    team: reviewers
    within: 4 h
    escalate: [{after: 0 s, to: leads}]
agent_roles:
  - role_id: worker
    tool_authorities:
      - {tool_id: lookup, invocation_rule: auto}
    hitl_handoffs:
      - handoff_id: approve
        title: "{title}"
        payload_to_human:
          - {name: title, schema: {type: string}}
          - {name: context, schema: {type: string}, editable: true}
        resume_branch: carry-on
        sla_ref: review
