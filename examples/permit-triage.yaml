# A town's permit office. Agents read applications and prepare the work; people decide.
workflow: permit-triage
name: Permit triage

calendars:
  office:
    time_zone: America/Chicago
    hours: {mon-fri: ["08:00-12:00", "13:00-17:00"]}
    holidays: {country: US, subdivision: none}

slas:
  counter:
    team: permit-clerks
    within: 4 h
    max_hold: 16 h
    calendar: office
    escalate:
      - {after: 1 h, to: engineers}
      - {after: 8 h, to: managers}
  engineering:
    team: engineers
    within: 16 h
    max_hold: 24 h               # the clock can stop while somebody outside is awaited
    calendar: office
    escalate:
      - {after: 0 s, to: managers}
  refunds:                       # no calendar: the clock never stops
    team: permit-clerks
    within: 24 h
    escalate:
      - {after: 0 s, to: managers}
    expire_after: 72 h
  emergency:                     # short enough to watch
    team: permit-clerks
    within: 60 s
    escalate:
      - {after: 0 s, to: engineers}
      - {after: 2 min, to: managers}
    expire_after: 10 min

steps:
  - {id: check-application, class: deterministic}
  - {id: send-letter, class: deterministic, irreversible: true}
  - {id: assess-drainage, class: judgment}
  - {id: draft-permit, class: deterministic}
  - {id: book-site-visit, class: deterministic}
  - {id: assess-fee, class: judgment}
  - {id: pay-refund, class: deterministic}
  - {id: credit-account, class: deterministic}
  - {id: cancel-invoice, class: deterministic}
  - {id: assess-closure, class: judgment}
  - {id: dispatch-barriers, class: deterministic}

agent_roles:
  - role_id: intake
    name: Intake agent
    description: Checks each application, writes to applicants and looks after fees.
    owned_units:
      [check-application, send-letter, assess-fee, pay-refund, credit-account, cancel-invoice]
    hitl_handoffs:
      - handoff_id: approve-letter
        name: Letter to an applicant
        title: "Ask for missing documents: {address}"
        step: check-application
        trigger: always
        payload_to_human:
          - application
          - address
          - {name: missing, label: Missing documents}
          - {name: letter, display: markdown, schema: {type: string}, editable: true}
        acceptance_condition: The letter names every missing document, and nothing else.
        outcomes:
          - {id: approve, label: Send the letter}
          - {id: reject, label: Do not send, accepts: false}
        resume_branch: send-letter
        sla_ref: counter

      - handoff_id: refund-fee
        name: Fee refund
        title: "Refund ${amount} on {application}"
        step: assess-fee
        trigger: amount > 25
        payload_to_human:
          - application
          - name: amount
            label: Refund (USD)
            schema: {type: number, exclusiveMinimum: 0, maximum: 5000}
            editable: true
          - reason
          - payments
        acceptance_condition: The payments show that this much was paid and is not owed.
        outcomes:
          - {id: approve, label: Approve refund}
          - {id: credit, label: Credit the account, resume_branch: credit-account}
          - {id: reject, label: Refuse refund, accepts: false}
        resume_branch: pay-refund
        sla_ref: refunds

      - handoff_id: waive-fee
        name: Fee waiver
        title: "Waive ${amount} for {organisation}"
        step: assess-fee
        trigger: waiver_requested == true
        payload_to_human:
          - application
          - organisation
          - contact
          - {name: amount, label: Fee (USD), schema: {type: number}, editable: true}
          - grounds
        acceptance_condition: Two people agree that the fee schedule allows this waiver.
        answers:
          - {name: fund, label: Charge it to, schema: {enum: [community fund, disaster relief]}}
        approvals: 2
        not_by: {fields: [contact]}      # nobody waives their own fee
        outcomes:
          - {id: approve, label: Waive the fee}
          - {id: reject, label: Keep the fee, accepts: false}
        resume_branch: cancel-invoice
        sla_ref: counter

  - role_id: site-analyst
    name: Site analyst
    description: Works out what a project does to drainage and to traffic.
    owned_units: [assess-drainage, draft-permit, book-site-visit, assess-closure, dispatch-barriers]
    accountability_attribution: shared
    hitl_handoffs:
      - handoff_id: review-drainage
        name: Drainage review
        title: "{project} at {address}"
        step: assess-drainage
        trigger: site.added_paving_m2 > 50
        payload_to_human:
          - application
          - address
          - project
          - site
          - {name: runoff, label: Peak runoff (litres a second)}
          - {name: permit_terms, editable: true}
        acceptance_condition: Runoff after the works is no higher than before, in every storm.
        outcomes:
          - {id: approve, label: Approve the plan}
          - {id: visit, label: Visit the site first, resume_branch: book-site-visit}
          - {id: reject, label: Refuse the plan, accepts: false}
        resume_branch: draft-permit
        sla_ref: engineering

      - handoff_id: close-road
        name: Emergency road closure
        title: "Close {road} for {hours} h: {cause}"
        step: assess-closure
        trigger: blocks_traffic == true
        payload_to_human:
          - road
          - cause
          - {name: hours, schema: {type: integer, minimum: 1, maximum: 72}, editable: true}
          - detour
        acceptance_condition: The detour is open, and emergency vehicles can use it.
        outcomes:
          - {id: approve, label: Close the road}
          - {id: reject, label: Keep it open, accepts: false}
        resume_branch: dispatch-barriers
        sla_ref: emergency
