# Work for `fill`, beside the demo's: it passes through two stages, and can be put on hold.
workflow: variances
slas:
  clerks: {team: permit-clerks, within: 5 d, max_hold: 10 d}
  engineers: {team: engineers, within: 5 d, max_hold: 10 d}
agent_roles:
  - role_id: planner
    hitl_handoffs:
      - handoff_id: grant-variance
        title: "Variance at {address}"
        payload_to_human:
          - {name: address, schema: {type: string}}
        resume_branch: grant
        stages:
          - {id: clerk, sla_ref: clerks}
          - {id: engineer, sla_ref: engineers}
