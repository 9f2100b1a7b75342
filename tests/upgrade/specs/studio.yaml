# The parts of the spec that shop.yaml leaves out: calendars, tiers, behaviors, metrics and cards.
workflow: studio
questions: [facts]
completion_owner: editor
max_depth: 2
calendars:
  porto:
    time_zone: Europe/Lisbon
    hours: {mon-thu: ["09:00-13:00", "14:00-18:00"], fri: ["22:00-02:00"]}
    holidays: {country: PT, dates: [2027-12-24]}
default_calendar: porto
slas:
  desk:
    team: Copy Desk
    within: 1h30m
    warn_at: 50%
    escalate: [{after: 2 h, to: managers}]
    expire_after: 24 h
steps:
  - {id: weigh, class: judgment}
  - {id: save-draft, irreversible: false}
agent_roles:
  - role_id: editor
    tier: orchestrator
    purpose: Gets the issue out.
    persona: {tone: dry, warmth: 0.25}
    prohibited_actions: [Never invent a quotation.]
    skills: {required: [{name: layout, min_version: "1.10"}]}
    owned_units: [weigh, save-draft]
    owned_branches:
      - {node_id: weigh, condition_id: run-it}
      - {node_id: weigh, condition_id: spike-it}
    read_only_sources: ["archive/*"]
    write_targets: [drafts]
    tool_authorities:
      - {tool_id: "web-*", invocation_rule: auto}
      - {tool_id: phone, invocation_rule: human-approval, handoff: call-source}
      - {tool_id: Bash, invocation_rule: auto, deny_when: "arguments.command.contains('--force')"}
    policies:
      - id: known-sites
        type: tool_access
        priority: 10
        rules:
          - {action: allow, condition: "has(arguments.url) && arguments.url.startsWith('https://example.org/')"}
          - {action: deny, target: {pattern: web-fetch}, reason: This site is not on our list.}
        enforcement: {mode: confirm}
      - id: sealed-files
        type: data_access
        rules: [{target: {pattern: "archive/sealed*"}}]
      - id: slow-search
        type: tool_access
        rules: [{target: {pattern: web-search}}]
        enforcement: {mode: warn, message: Searches are slow.}
    edges:
      - {to: checker, brief: [claim], deliverable: [valid, {name: notes, optional: true}]}
    delegation:
      budget: {max_concurrent: 3, max_cost: 12.50, currency: EUR}
      retry_policy: {max_retries: 2, initial_delay: 30 s, multiplier: 1.5}
    behaviors:
      - id: weekly-plan
        trigger: {schedule: "0 8 * * mon"}
        actions: [{message: Plan the week.}]
      - id: gather-papers
        trigger: {type: schedule, schedule: 30 minutes before meeting}
        actions: [{type: workflow, workflow: collect-agenda}]
    metrics:
      - id: time-to-print
        type: histogram
        buckets: [600, 1800.5]
        target: {operator: "<=", value: 1800, warning_threshold: 2400, period: 7 d}
    hitl_handoffs:
      - handoff_id: second-look
        step: weigh
        trigger: sum(fees) > 0.3 OR band in {low} (when unsure)
        payload_to_human: [story.text (as filed)]
        resume_branch: save-draft
        sla_ref: desk
        on_expiry: approve
      - handoff_id: call-source
        payload_to_human: [question]
        answers: [reply]
        rationale: required
        sla_ref: Reporters - 2 h (working hours)
  - {role_id: checker, tier: analyst, owns: [facts]}
