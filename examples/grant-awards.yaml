# Steps, gates and tool rules: each step has one owner, and money moves only behind a person.
workflow: grant-awards
name: Community grants
description: Agents screen and score applications for small grants. People award, and sign.

slas:
  officers: {team: Grants officers, within: 24 h, escalate: [{after: 8 h, to: managers}]}
oversight: officers

steps:
  - {id: screen-application, class: deterministic, next: [score-application, decline-application]}
  - {id: decline-application, class: deterministic}
  - {id: score-application, class: judgment, next: [pay-grant]}
  - {id: pay-grant, class: deterministic, irreversible: true, next: [sign-agreement]}
  - id: sign-agreement
    class: unsafe-to-automate
    description: Sign the grant agreement for the council, and file it.

tools:
  - {id: charity-register, effect: read, targets: [register]}
  - {id: case-notes, effect: write, targets: [case-files]}
  - {id: email-applicant, effect: irreversible, targets: [outbox]}

agent_roles:
  - role_id: screener
    description: Checks that an applicant is registered, and that its papers can be read.
    owned_units: [screen-application, decline-application]
    owned_branches:
      - {node_id: screen-application, condition_id: eligible}
      - {node_id: screen-application, condition_id: ineligible}
    read_only_sources: [register]
    write_targets: [case-files]
    tool_authorities:
      - {tool_id: charity-register, invocation_rule: auto, scope_constraint: The applicant's entry only}
      - {tool_id: case-notes, invocation_rule: confirm, confirm_when: size(arguments.text) <= 500}
      - tool_id: email-applicant
        invocation_rule: blocked
        scope_constraint: Only the paymaster writes to applicants
    prohibited_actions: [May not guess at a figure that it cannot read]
    hitl_handoffs:
      - handoff_id: check-accounts
        name: Hard-to-read accounts
        title: "Check the accounts of {applicant}"
        step: screen-application
        trigger: accounts.confidence_band in {low, unknown}
        payload_to_human:
          - applicant
          - accounts.confidence_band
          - {name: accounts.income, label: Yearly income (USD), editable: true}
        acceptance_condition: The income is the one in the signed accounts.
        outcomes:
          - {id: approve, label: The figure is right}
          - {id: reject, label: Ask for new accounts, accepts: false}
        resume_branch: score-application
        sla_ref: officers

  - role_id: assessor
    description: Scores a project against the fund's aims, and proposes an amount.
    accountability_attribution: shared
    owned_units: [score-application]
    output_constraints: [Name the aim of the fund behind each score]
    hitl_handoffs:
      - handoff_id: award-grant
        name: Grant award
        title: "Award ${amount} to {applicant}"
        step: score-application
        trigger: always
        payload_to_human:
          - applicant
          - project
          - scores
          - name: amount
            label: Grant (USD)
            schema: {type: number, exclusiveMinimum: 0, maximum: 5000}
            editable: true
        acceptance_condition: The project serves the fund's aims, and the amount fits its budget.
        outcomes:
          - {id: approve, label: Award the grant}
          - {id: reject, label: Turn it down, accepts: false}
        resume_branch: pay-grant
        sla_ref: officers

  - role_id: paymaster
    description: Pays exactly what was awarded, and tells the applicant.
    owned_units: [pay-grant]
    write_targets: [outbox]
    tool_authorities:
      - tool_id: email-applicant
        invocation_rule: human-approval
        title: "Email {to}"
        editable: [text]
        deny_when: "!arguments.to.endsWith('@example.org')"
        sla_ref: officers

  - role_id: signatory
    description: Signs for the council.
    accountability_attribution: human
    owned_units: [sign-agreement]
    sla_ref: officers
