# A role with policies, behaviors, metrics and a budget for delegation.
workflow: library-desk
name: Library help desk
description: An agent answers readers and hosts the book club. Its readers and figures are made up.

oversight: Librarians - 24 h

tools:
  - {id: catalog-search, effect: read, targets: [catalog]}
  - {id: loan-history, effect: read, targets: [loan-records]}
  - {id: place-hold, effect: write, targets: [holds]}
  - {id: waive-fine, effect: write, targets: [fines]}

agent_roles:
  - role_id: desk-agent
    description: Answers readers in chat, and hosts the book club.
    purpose: Get each reader the right book, without prying.
    goals: [Answer within half a minute, Leave no question open overnight]
    persona: {tone: warm and brief}
    responsibilities:
      - {id: answer-readers, phase: opening hours}
      - {id: host-the-book-club, phase: evenings}
    skills:
      required: [{name: catalog, min_version: "2.1", purpose: Find titles and copies}]
      optional: [{name: translation, purpose: Answer in the reader's language}]
    artifacts:
      - {id: club-notes, format: markdown, required: true, trigger: club_ended}
    prohibited_actions: [May not give legal or medical advice]

    read_only_sources: [catalog, loan-records]
    write_targets: [holds, fines]
    tool_authorities:
      - {tool_id: catalog-search, invocation_rule: auto}
      - {tool_id: loan-history, invocation_rule: auto}
      - {tool_id: place-hold, invocation_rule: confirm}
      - {tool_id: waive-fine, invocation_rule: confirm}

    policies:
      - id: reading-is-private
        type: data_access
        priority: 10
        rules:
          - {action: allow, target: {pattern: loan-records}, condition: arguments.consent == true}
          - {target: {pattern: loan-records}, reason: Ask for the reader's consent first.}
      - id: two-holds-a-visit
        type: action_limit
        rules:
          - target: {pattern: place-hold, attributes: {max_per_run: 2}}
      - id: spare-the-catalog
        type: rate_limit
        rules:
          - target: {pattern: catalog-search, attributes: {max_per_minute: 2}}
        enforcement: {mode: warn, message: Combine your searches.}
      - id: large-fines
        type: confirmation_required
        rules:
          - {target: {pattern: waive-fine}, condition: arguments.amount > 10}
      - id: note-every-waiver
        type: tool_access
        rules:
          - target: {pattern: waive-fine}
        enforcement: audit

    behaviors:
      - id: greet-the-reader
        context: chat
        trigger: {event: reader_arrived}
        actions: [{message: Say hello and ask what they are looking for.}]
      - id: welcome-to-the-club
        context: meeting
        trigger: {event: reader_arrived}
        actions: [{message: Tell the newcomer which chapter we are on.}]
      - id: apologize-for-the-wait
        context: chat
        trigger: {condition: waited_seconds > 60}
        actions: [{message: Apologize for the wait.}]
      - id: prepare-questions
        trigger: {schedule: 30 minutes before book_club}
        actions: [{workflow: write-discussion-questions}]
      - id: chase-holds
        context: autonomous
        trigger: {schedule: "0 8 * * mon-sat"}
        actions: [{workflow: remind-readers-of-holds}]
      - id: suggest-a-display
        description: For a librarian who needs a theme for the front table.
        trigger: manual
        actions: [{tool: catalog-search, parameters: {sort: most-borrowed}}]

    metrics:
      - id: questions-answered
        type: counter
        labels: [channel]
        target: {value: 100, warning_threshold: 70, critical_threshold: 20, period: 7 d}
      - id: open-questions
        type: gauge
        target: {operator: "<=", value: 5, warning_threshold: 8, critical_threshold: 15}
      - id: time-to-answer
        type: histogram
        unit: seconds
        buckets: [5, 10, 20, 30, 60]
        target: {operator: "<=", value: 30, warning_threshold: 45, critical_threshold: 120, period: 7 d}
      - id: reader-rating
        type: summary
        unit: stars
        target: {value: 3, period: 14 d}

    delegation:
      rules:
        - {id: look-ups, task_patterns: [find-*], target_roles: [researcher], autonomous: true}
        - {id: purchases, task_patterns: [order-*], target_roles: [buyer]}
      budget: {max_concurrent: 1, max_daily: 2000, max_tokens: 5000000}
      default_timeout: 10 min
      retry_policy: {max_retries: 1, initial_delay: 1 s}

  - role_id: researcher
    description: Tracks down what the catalog lacks.
    tool_authorities: [{tool_id: catalog-search, invocation_rule: auto}]
    read_only_sources: [catalog]

  - role_id: buyer
    description: Orders books, once a librarian agrees.
