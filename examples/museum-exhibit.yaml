# A team of roles: one owner for each question, a contract on each edge, one judge of "done".
workflow: museum-exhibit
name: Museum exhibit
description: A coordinator and three specialists get an object ready for display.

oversight: Curators - 24 h
questions: [origin, safe-display, wording]
completion_owner: coordinator

steps:
  - {id: assemble-display, class: judgment, next: [print-label]}
  - {id: print-label, class: deterministic, irreversible: true}

agent_roles:
  - role_id: coordinator
    description: Writes the briefs, carries results between specialists, and judges the whole.
    accountability_attribution: shared
    owned_units: [assemble-display, print-label]
    edges:
      - to: historian
        brief: [object]
        deliverable: [made, {name: certainty, schema: {enum: [documented, likely, guess]}}]
      - to: conservator
        brief: [object, {name: weeks, schema: {type: integer}}]
        deliverable: [{name: max_lux, schema: {type: integer, minimum: 0}}]
      - to: label-writer
        brief: [object, must_say]
        deliverable: [{name: label, schema: {type: string, maxLength: 300}}]
    hitl_handoffs:
      - handoff_id: approve-display
        name: Display and label
        title: "Display the {object}"
        step: assemble-display
        trigger: always
        payload_to_human:
          - object
          - {name: label, editable: true}
          - {name: max_lux, label: Light limit (lux)}
        acceptance_condition: The label claims no more than the evidence shows.
        resume_branch: print-label
        sla_ref: Curators - 24 h

  - role_id: historian
    description: Says where and when an object was made, and how sure that is.
    owns: [origin]
    tool_authorities: [{tool_id: search-archive, invocation_rule: auto}]

  - role_id: conservator
    description: Says what an object can bear.
    owns: [safe-display]
    tool_authorities: [{tool_id: read-condition-report, invocation_rule: auto}]

  - role_id: label-writer
    description: Writes the words on the wall.
    owns: [wording]
    reads: [historian]
    output_constraints: [Write for a reader of twelve]
