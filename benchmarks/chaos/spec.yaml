workflow: chaos
slas:
  short:
    team: first
    within: 3 s
    escalate: [{after: 0 s, to: second}, {after: 2 s, to: third}]
    expire_after: 8 s
agent_roles:
  - role_id: worker
    hitl_handoffs:
      - handoff_id: approve
        payload_to_human: [case, {name: amount, editable: true}]
        resume_branch: pay
        sla_ref: short
