# An airline's support agent acts alone under 100. A clerk decides up to 500 and a lead above
# that. Above 2,000 two of the board must agree too. Business class goes to its own team first.
workflow: airline-desk
name: Airline support desk
slas:
  cancellations: {team: airline-clerks, within: 30 min, max_hold: 4 h}
agent_roles:
  - role_id: support-agent
    tool_authorities:
      - {tool_id: "get_*", invocation_rule: auto}
      - {tool_id: "search_*", invocation_rule: auto}
      - {tool_id: transfer_to_human_agents, invocation_rule: auto}

      - tool_id: book_reservation
        invocation_rule: human-approval
        title: Book {origin} to {destination} in {cabin} for {user_id}
        editable: [cabin, payment_methods.*.amount, total_baggages, nonfree_baggages]
        ask_when: sum(arguments.payment_methods.map(p, p.amount)) >= 100 || arguments.cabin == 'business'
        stages:
          - {id: premium, when: arguments.cabin == 'business', sla_ref: Premium desk - 15 min}
          - {id: clerk, otherwise: true, sla_ref: Airline clerks - 10 min, also: [airline-leads]}
          - id: lead
            when: sum(arguments.payment_methods.map(p, p.amount)) > 500
            sla_ref: Airline leads - 30 min
          - id: board
            when: sum(arguments.payment_methods.map(p, p.amount)) > 2000
            sla_ref: Airline board - 8 h
            approvals: 2

      - tool_id: send_certificate
        invocation_rule: human-approval
        title: Send {user_id} a certificate for {amount}
        editable: [amount]
        ask_when: arguments.amount >= 100
        stages:
          - {id: clerk, otherwise: true, sla_ref: Airline clerks - 10 min, also: [airline-leads]}
          - {id: lead, when: arguments.amount > 500, sla_ref: Airline leads - 30 min}
          - {id: board, when: arguments.amount > 2000, sla_ref: Airline board - 8 h, approvals: 2}

      # A change names no amount, so a person sees each.
      - tool_id: "update_reservation_*"
        invocation_rule: human-approval
        stages:
          - id: premium
            when: has(arguments.cabin) && arguments.cabin == 'business'
            sla_ref: Premium desk - 15 min
          - {id: clerk, otherwise: true, sla_ref: Airline clerks - 10 min, also: [airline-leads]}

      # Nor does a cancellation. The agent sends the refund as a fact, which is shown as its claim.
      - tool_id: cancel_reservation
        invocation_rule: human-approval
        title: Cancel {reservation_id} and refund ${facts.refund}
        ask_when: facts.refund >= 100
        sla_ref: cancellations
        undo_window: 10 s
