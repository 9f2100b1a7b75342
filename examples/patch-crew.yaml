# Permission tiers: an analyst reads, an implementer changes code, an orchestrator hands out work.
workflow: patch-crew
name: Patch crew
description: Coding agents find and mend a flaw, each with no more rights than its tier.

oversight: Maintainers - 24 h
default_role: crew-lead
completion_owner: crew-lead

agent_roles:
  - role_id: crew-lead
    description: Decides who does what, and when the patch is done.
    tier: orchestrator
    delegation: {default_timeout: 48 h}    # the patcher may have to wait for a person

  - role_id: code-auditor
    description: Reads the code and reports what is wrong with it.
    tier: analyst

  - role_id: patcher
    description: Makes the change and runs the tests.
    tier: implementation
    tool_authorities:
      - tool_id: Bash
        name: Push to the shared repository
        invocation_rule: human-approval
        ask_when: arguments.command.contains('git push')
        deny_when: arguments.command.contains('--force')
        title: "Run {command}"
        editable: [command]
      - {tool_id: WebFetch, invocation_rule: blocked, scope_constraint: No code from the web}
