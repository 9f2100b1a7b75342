# A careful spec. Nothing in it expires, so work that a fixture leaves open stays open.
workflow: shop
default_role: support
slas:
  finance: {team: finance, within: 4 h}
  rush:
    team: finance
    within: 1 s
    escalate: [{after: 0 s, to: leads}]
oversight: finance
steps:
  - {id: assess, class: deterministic, next: [pay]}
  - {id: pay, class: deterministic, irreversible: true, next: [sign]}
  - {id: sign, class: unsafe-to-automate}
  - {id: issue-refund}
  - {id: issue-voucher}
  - {id: book-loss}
  - {id: ship}
tools:
  - {id: look-up, effect: read, targets: [orders]}
  - {id: send-coupon, effect: read, targets: [orders]}
  - {id: wire, effect: irreversible, targets: [ledger]}
agent_roles:
  - role_id: support
    owned_units: [assess, pay]
    read_only_sources: [orders]
    write_targets: [ledger]
    tool_authorities:
      - {tool_id: look-up, invocation_rule: auto}
      - {tool_id: send-coupon, invocation_rule: auto}
      - {tool_id: hold-order, invocation_rule: confirm, confirm_when: arguments.days <= 3}
      - {tool_id: waive-fee, invocation_rule: confirm, confirmed_by: researcher}
      - {tool_id: credit, invocation_rule: human-approval, ask_when: arguments.amount > 50, sla_ref: finance}
      - tool_id: wire
        invocation_rule: human-approval
        title: Wire {amount} to {payee}
        editable: [amount]
        deny_when: arguments.amount > 5000
        sla_ref: finance
      - {tool_id: "delete-*", invocation_rule: blocked}
    policies:
      - id: coupons
        type: rate_limit
        rules:
          - {id: two-a-run, target: {pattern: send-coupon, attributes: {max_per_run: 2}}}
    edges:
      - {to: researcher, brief: [question], deliverable: [answer]}
    delegation:
      sla_ref: finance
      rules:
        - {id: audits, task_patterns: ["audit*"], target_roles: [researcher], autonomous: false}
    hitl_handoffs:
      - handoff_id: refund
        title: Refund {amount} on {order}
        payload_to_human:
          - order
          - {name: amount, schema: {type: number, maximum: 5000.50}, editable: true}
          - {name: note, optional: true}
        outcomes:
          - {id: approve, label: Approve refund}
          - {id: voucher, resume_branch: issue-voucher}
          - {id: reject}
        resume_branch: issue-refund
        sla_ref: finance
      - handoff_id: write-off
        payload_to_human: [{name: amount, schema: {type: number}, editable: true}]
        answers: [{name: ledger, schema: {enum: [goodwill, warranty]}}]
        approvals: 2
        resume_branch: book-loss
        sla_ref: finance
      - {handoff_id: rush-order, payload_to_human: [order], resume_branch: ship, sla_ref: rush}
      - handoff_id: payout
        step: assess
        trigger: always
        payload_to_human: [{name: amount, editable: true}]
        resume_branch: pay
        sla_ref: finance
  - role_id: researcher
  - {role_id: treasurer, accountability_attribution: human, owned_units: [sign], sla_ref: finance}
