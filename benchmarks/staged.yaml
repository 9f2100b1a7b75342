# Work for `fill`, beside the demo's: it passes through two stages, and can be put on hold.
workflow: variances
slas:
  clerks: {team: permit-clerks, within: 40 h, max_hold: 80 h}
  engineers: {team: engineers, within: 40 h, max_hold: 80 h}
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
