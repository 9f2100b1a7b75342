"""The workflow of the fixtures `writer`, `checker` and `editor`."""

DESK = """
workflow: desk
oversight: Editors - 4 h
steps: [{id: draft}, {id: publish}, {id: sign, class: unsafe-to-automate}]
agent_roles:
  - role_id: writer
    accountability_attribution: shared
    owned_units: [draft, publish]
    edges: [{to: checker}]
    tool_authorities:
      - {tool_id: search, invocation_rule: auto}
      - {tool_id: save, invocation_rule: confirm, confirmed_by: checker}
      - {tool_id: mail, invocation_rule: human-approval}
      - {tool_id: "find_*", invocation_rule: auto}
      - {tool_id: "file_*", invocation_rule: confirm, confirmed_by: checker}
    hitl_handoffs:
      - {handoff_id: review, step: draft, trigger: always, payload_to_human: [text],
         resume_branch: publish, sla_ref: Editors - 1 h}
  - role_id: checker
    edges: [{to: writer}]
"""
SECRET = "4111-secret"
