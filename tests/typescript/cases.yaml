# What the Python client and the TypeScript one must both do. Each case is one `ask` (with `kind`) or
# one check (with `tool`). Values are JSON text, so that every digit is as it is written here.
#   people   what happens once it is pending      faults    see flaky.py
#   gives    fields of the result                 throws    the error's class, and words in it
#   decimals the program sends exact decimals     handoffs  how many there are afterwards (1)
an approval:
  kind: approve-refund
  payload: &refund '{"order_id": "A-1007", "amount": 420.5}'
  people: [{approve: {}}]
  gives: &approved >-
    {"accepted": true, "status": "accepted", "outcome": "approve", "branch": "issue-refund",
     "payload": {"order_id": "A-1007", "amount": 420.5}, "by": ["clerk@example.org"], "repeat": false,
     "message": "A person approved this. The branch to take is 'issue-refund'."}
another outcome, with an edit, an answer and a note:
  kind: approve-refund
  payload: *refund
  people:
    - approve: {outcome: voucher, edits: '{"amount": 399.90}', answers: {ledger: "é, 7"}, rationale: Late}
  gives: >-
    {"accepted": true, "payload": {"order_id": "A-1007", "amount": 399.9}, "edits": {"amount": 399.9},
    "answers": {"ledger": "é, 7"}, "rationale": "Late",
    "message": "A person chose the outcome 'voucher'. They changed these values on purpose:
    {\"amount\": 399.90}. Theirs replace yours, so do not try your original values again. Their
    answers: {\"ledger\": \"é, 7\"}. Their note: \"Late\". The branch to take is 'issue-voucher'."}
a rejection:
  kind: approve-refund
  payload: *refund
  people: [{approve: {outcome: reject, rationale: Too late}}]
  gives: >-
    {"accepted": false, "status": "rejected", "message": "A person rejected this: \"Too late\". Do not
    go ahead, and do not send the same request again."}
an expiry:
  kind: approve-refund
  payload: *refund
  people: [{expire: }]
  gives: >-
    {"accepted": false, "status": "expired", "message": "Nobody decided in time and the request
    expired. That is not an approval, so do not go ahead."}
a timeout:
  kind: approve-refund
  payload: *refund
  timeout: 0.05
  gives: >-
    {"accepted": false, "status": "pending", "message": "No person has decided yet, so do not go ahead.
    The request is still in their queue, and the same request made again waits for the same decision."}
a second try rejoins the first:
  kind: approve-refund
  payload: *refund
  tried_before: true
  people: [{approve: {}}]
  gives: *approved
big integers and long decimals:
  kind: approve-refund
  payload: >-
    {"order_id": 123456789012345678901234567890, "amount": 1,
    "details": {"account": 9007199254740993, "rate": 0.1, "far": 1e300}}
  people: [{approve: {edits: '{"details.account": 9007199254740995, "details.rate": 0.12345678901234567890123}'}}]
  gives: >-
    {"payload": {"order_id": 123456789012345678901234567890, "amount": 1,
    "details": {"account": 9007199254740995, "rate": 0.12345678901234567890123, "far": 1e300}}}
decimals keep their digits:
  kind: approve-refund
  payload: '{"order_id": "A", "amount": 420.50, "details": 12345678901234567.890}'
  decimals: true
  people: [{approve: {edits: '{"amount": 399.90}'}}]
  gives: '{"payload": {"order_id": "A", "amount": 399.90, "details": 12345678901234567.890}}'
odd keys and text stay as they are:
  kind: approve-refund
  payload: '{"order_id": "\u202e😀\n\"", "amount": 1, "details": {"__proto__": {"a": 1}, "toJSON": 2, "": []}}'
  people: [{approve: {}}]
  gives: '{"payload": {"order_id": "\u202e😀\n\"", "amount": 1, "details": {"__proto__": {"a": 1}, "toJSON": 2, "": []}}}'
two questions are answered:
  kind: approve-refund
  payload: *refund
  answer: It is.
  people: [{ask: ["Is it broken?", "Is it broken? It is."]}, {ask: ["Late?", "Late? It is."]}, {approve: {}}]
  gives: *approved
lost answers open one handoff and lose no approval:
  kind: approve-refund
  payload: *refund
  faults: {/resume: [lost], /handoffs: [lost]}
  people: [{approve: {}}]
  gives: *approved
an outage while it waits outlasts its patience:
  kind: approve-refund
  payload: *refund
  patience: 0
  faults: {/resume: ["502", "429"]}
  people: [{approve: {}}]
  gives: *approved
an outage before it has asked:
  kind: approve-refund
  payload: *refund
  patience: 0
  faults: {/handoffs: ["503"]}
  throws: [Unreachable, "not answering: 503"]
  handoffs: 0
a proxy's page is not an answer:
  tool: refund
  payload: *refund
  faults: {/tool-calls: ["200"]}
  throws: [Refused, not_handrail]
  handoffs: 0
a redirect is not followed:
  kind: approve-refund
  payload: *refund
  faults: {/handoffs: ["307"]}
  throws: [Refused, not_handrail]
  handoffs: 0
a payload that the spec refuses:
  kind: approve-refund
  payload: '{"order_id": "A-1007", "amount": 9000}'
  throws: [Refused, 422 invalid]
  handoffs: 0
a wrong key is no denial:
  tool: refund
  payload: *refund
  key: wrong
  throws: [Refused, 401 bad_key]
  handoffs: 0
an allowed call:
  tool: look_up
  payload: '{"id": 9007199254740993}'
  gives: '{"allowed": true, "verdict": "allow", "arguments": {"id": 9007199254740993}, "note": ""}'
  handoffs: 0
a blocked call:
  tool: erase_all
  payload: "{}"
  gives: '{"allowed": false, "verdict": "deny", "code": "blocked", "answered": false}'
  handoffs: 0
a call that cannot be stored is denied:
  tool: refund
  payload: '{"order_id": "\u0000", "amount": 420}'
  gives: '{"allowed": false, "verdict": "deny"}'
  handoffs: 0
an edited call:
  tool: refund
  payload: *refund
  people: [{approve: {edits: '{"amount": 400}'}}]
  gives: >-
    {"allowed": true, "arguments": {"order_id": "A-1007", "amount": 400}, "note": "A person approved
    this. They changed these values on purpose: {\"amount\": 400}. Theirs replace yours, so do not try
    your original values again."}
a call that a person takes over:
  tool: transfer
  payload: *refund
  people: [{approve: {answers: {outcome: Phoned}}}]
  gives: '{"allowed": false, "verdict": "deny", "answered": true}'
