workflow: chaos
slas:
  short:
    team: first
    within: 3 s
    escalate: [{after: 0 s, to: second}, {after: 2 s, to: third}]
    expire_after: 8 s
  long: {team: first, within: 2 h, max_hold: 2 h}
tools:
  - {id: edit, effect: write}
  - {id: add-bags, effect: write}
agent_roles:
  - role_id: worker
    hitl_handoffs:
      - handoff_id: approve
        payload_to_human: &fields [case, {name: amount, editable: true}]
        resume_branch: pay
        sla_ref: short
      - {handoff_id: slow, payload_to_human: *fields, resume_branch: pay, sla_ref: long}
      - {handoff_id: undoable, payload_to_human: *fields, resume_branch: pay, sla_ref: long,
         undo_window: 2 s}
      - {handoff_id: chat, payload_to_human: *fields, resume_branch: pay, sla_ref: Chat - 2 h}
      - handoff_id: staged
        payload_to_human: *fields
        resume_branch: pay
        stages:
          - {id: clerk, sla_ref: long}
          - {id: board, sla_ref: Board - 2 h, approvals: 2}
      # Each new version raises the minimum, and so forbids the offers that were made before it.
      - handoff_id: offer
        payload_to_human: [case, amount, {name: edition, schema: {type: integer, minimum: 0}}]
        resume_branch: pay
        sla_ref: long
    tool_authorities:
      - {tool_id: "send-*", invocation_rule: human-approval, sla_ref: long,
         ask_when: arguments.amount > 5}
      - {tool_id: edit, invocation_rule: human-approval, sla_ref: long,
         grants: {any: [line], max_uses: 3, max_time: 2 h}}
      - {tool_id: add-bags, invocation_rule: human-approval, sla_ref: long,
         autonomy: {after: 3, sample: 25%}}
      - {tool_id: credit, invocation_rule: auto}
    policies:
      - id: goodwill
        type: action_limit
        enforcement: confirm
        rules:
          - target:
              pattern: credit
              attributes:
                max_sum: {of: arguments.amount, value: 100, per: day, by: arguments.case}
