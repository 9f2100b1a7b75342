# An agent earns its way to spot checks. Approve five small requests in a row, and it adds bags
# with nobody asked, apart from a random quarter. Reject or edit one, and it starts again.
# The numbers are small so that you can watch. `handrail check` says what they let through.
workflow: baggage-desk
name: Baggage desk
tools:
  - {id: add_bags, effect: write}
  - {id: change_seat, effect: write}
agent_roles:
  - role_id: baggage-agent
    tool_authorities:
      - tool_id: add_bags
        invocation_rule: human-approval
        title: Add {bags} checked bags to {booking}
        editable: [bags]
        sla_ref: Airline clerks - 10 min
        autonomy: {when: arguments.bags <= 3, after: 5, sample: 25%}
      # This has no plan yet. In the demo, "Ask people less" proposes one from its history.
      - tool_id: change_seat
        invocation_rule: human-approval
        title: Move {booking} to seat {seat}
        sla_ref: Airline clerks - 10 min
