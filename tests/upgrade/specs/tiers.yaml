workflow: tiers
agent_roles:
  - role_id: payer
    tool_authorities:
      - tool_id: refund
        invocation_rule: human-approval
        ask_when: arguments.amount > 100
        editable: [amount]
        stages:
          - {id: clerk, otherwise: true, sla_ref: Clerks - 10 min, also: [leads]}
          - {id: lead, when: arguments.amount > 500, sla_ref: Leads - 30 min}
          - {id: board, when: arguments.amount > 2000, sla_ref: Board - 8 h, approvals: 2}
    hitl_handoffs:
      - handoff_id: contract
        payload_to_human: [country]
        resume_branch: sign
        stages:
          - {id: legal, when: country != 'PT', sla_ref: Legal - 8 h}
          - {id: owner, sla_ref: Leads - 30 min}
