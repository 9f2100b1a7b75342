# Calls to the gate, by spec and role. golden/NAME.answers.json has what each case is answered.
#
# A case is one run. A call with `tool` is a tool call, with `step` a step (and its `result`), with
# `to` a delegation, with `kind` a handoff, and with `complete` the run's completion. With `vote`,
# people cast that vote on the handoff until it ends, and the agent then resumes it.
shop:
  support:
    a read: [{tool: look-up}]
    a read of another source: [{tool: look-up, reads: [payroll]}]
    a write to a read-only source: [{tool: look-up, writes: [orders]}]
    a blocked tool: [{tool: delete-order}, {tool: DELETE-order}]
    an unlisted tool: [{tool: teleport}]
    a limit: [{tool: send-coupon}, {tool: send-coupon}, {tool: send-coupon}]
    confirmed by a condition:
      - {tool: hold-order, arguments: {days: 3}}
      - {tool: hold-order, arguments: {days: 4}}
      - {tool: hold-order}
    confirmed by a role: [{tool: waive-fee}]
    asks above an amount:
      - {tool: credit, arguments: {amount: 50}}
      - {tool: credit, arguments: {amount: 50.01}, vote: {outcome: approve}}
      - {tool: credit, arguments: {amount: "5"}}
      - {tool: credit}
    a ceiling: [{tool: wire, arguments: {amount: 5001, payee: A}}, {tool: wire, arguments: {payee: A}}]
    an edit: [{tool: wire, arguments: {amount: 90, payee: A}, vote: {outcome: approve, edits: {amount: 40}}}]
    an edit over the ceiling:
      - {tool: wire, arguments: {amount: 90, payee: A}, vote: {outcome: approve, edits: {amount: 9000}}}
    each outcome:
      - {kind: refund, payload: {order: A, amount: 1}, vote: {outcome: approve}}
      - {kind: refund, payload: {order: B, amount: 1}, vote: {outcome: voucher}}
      - {kind: refund, payload: {order: C, amount: 1}, vote: {outcome: reject, rationale: Late}}
      - {kind: refund, payload: {order: D, amount: 1}, vote: {outcome: needs-info, rationale: Why}}
    a payload that breaks its schema: [{kind: refund, payload: {order: A, amount: 5000.51}}]
    a quorum: [{kind: write-off, payload: {amount: 9}, vote: {outcome: approve, answers: {ledger: goodwill}}}]
    a gate in order:
      - {step: pay}
      - {step: assess, facts: {amount: 70}, result: {facts: {amount: 70}}}
      - {step: pay, facts: {amount: 70}}
      - {complete: true}
      - {kind: payout, payload: {amount: 70}, vote: {outcome: approve}}
      - {step: pay, facts: {amount: 70}, result: {}}
      - {step: pay, facts: {amount: 70}}
      - {step: sign}
      - {kind: "step:sign", payload: {}, vote: {outcome: done}}
      - {complete: true}
      - {tool: look-up}
    a step with other values than were approved:
      - {step: assess, result: {}}
      - {kind: payout, payload: {amount: 900}, vote: {outcome: approve, edits: {amount: 40}}}
      - {step: pay, facts: {amount: 900}}
      - {step: pay, result: {facts: {amount: 900}}}
    an invented step: [{step: improvise}]
    a delegation: [{to: researcher, task: find, brief: {question: Q}}, {to: researcher, brief: {}}]
    a delegation that a person approves: [{to: researcher, task: audit May, brief: {question: Q}}]
    a delegation with no task: [{to: researcher, brief: {question: Q}}]
  researcher:
    the step of another role: [{step: assess}]
    a delegation with no edge: [{to: support}]
careless:
  bot:
    two rules that ask for people: [{tool: pay-wire, arguments: {amount: 1000000}, vote: {outcome: approve}}]
    a denial after a limit: [{tool: refund, arguments: {amount: 5}}, {tool: refund, arguments: {amount: 50000}}]
    a value of another type:
      - {tool: push, arguments: {force: true}}
      - {tool: push, arguments: {force: false}}
      - {tool: push, arguments: {force: "true"}}
      - {tool: push, arguments: {force: null}}
    a limit with no run: [{tool: ping, run_id: null}]
    a trigger that is no formula: [{step: assess, result: {facts: {amount: 9000}}}, {step: settle}]
    a low band: [{step: grade, result: {facts: {band: low}}}, {step: grant}]
    a high band: [{step: grade, result: {facts: {band: high}}}, {step: grant}]
    a band that is none of the four: [{step: grade, result: {facts: {band: very low}}}]
    an irreversible step with no gate: [{step: shred}]
    outcomes that do not say whether they accept:
      - {kind: claim, payload: {amount: 1}, vote: {outcome: approve}}
      - {kind: claim, payload: {amount: 2}, vote: {outcome: fraud, rationale: Forged}}
      - {kind: permit, payload: {applicant: A}, vote: {outcome: afwijzen, rationale: Nee}}
      - {kind: notice, payload: {text: A}, vote: {outcome: ok}}
      - {kind: notice, payload: {text: B}, vote: {outcome: declined, rationale: Rude}}
studio:
  editor:
    a policy that exempts: [{tool: web-fetch, arguments: {url: "https://example.org/a"}, reads: []}]
    a policy that asks: [{tool: web-fetch, arguments: {url: "https://example.com/"}, reads: [], vote: {outcome: approve}}]
    a policy that warns: [{tool: web-search, reads: []}]
    a policy on data:
      - {tool: Read, reads: [archive/1999]}
      - {tool: Read, reads: [archive/sealed-1]}
      - {tool: Read}
    the tools of a tier: [{tool: Edit, writes: [drafts]}, {tool: Bash, arguments: {command: git push --force}}]
    a person in place of a tool:
      - {tool: phone, arguments: {question: Q}, reads: [], vote: {outcome: approve, answers: {reply: R}, rationale: Rang}}
    an exact sum: [{step: weigh, result: {branch: run-it, facts: {fees: [0.1, 0.2], band: high}}}]
    a missing fact: [{step: weigh, result: {branch: run-it}}]
    a branch that is not declared: [{step: weigh, result: {branch: shelve-it}}]
    a judgment with no recommendation: [{kind: second-look, payload: {story: {text: T}}}]
    a budget:
      - {to: checker, brief: {claim: A}}
      - {to: checker, brief: {claim: B}}
      - {to: Explore}
      - {to: checker, brief: {claim: C}}
  checker:
    beyond its tier: [{tool: Grep}, {tool: Write}, {to: Bash}, {to: Explore}]
    completion by another role than the owner: [{complete: true}]
tiers:
  payer:
    each tier:
      - {tool: refund, arguments: {amount: 100}}
      - {tool: refund, arguments: {amount: 500}, vote: {outcome: approve}}
      - {tool: refund, arguments: {amount: 2001}, vote: {outcome: approve}}
    a value that no stage can read: [{tool: refund, arguments: {amount: "900"}}]
    an edit into a higher tier:
      - {tool: refund, arguments: {amount: 400}, vote: {outcome: approve, edits: {amount: 3000}}}
    routing by value:
      - {kind: contract, payload: {country: PT}, vote: {outcome: approve}}
      - {kind: contract, payload: {country: CA}, vote: {outcome: approve}}
