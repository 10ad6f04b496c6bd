# What every client must do. A case has steps, and says what the bank's books hold afterwards: `paid` payments
# out of `sent` requests, and the `books` of order 1 if it runs on the shop's bundle.
#
# A step calls `do` with the arguments `with`, `as` a principal (the payer) or with a `token`.
#   faults     what the proxy does to its requests, in order; see proxy_test.go. With "..." one lasts.
#   down       nothing listens any more
#   bank       what the bank does to the next payments
#   approve    once it is past its faults, people approve what was saved as "waiting"
#   retry_for  the client's setting, in seconds (60)
#   want       its outcome (ok), with the `reason` and `field` of a refusal
#   has        a part of what it returned, or of the intent or batch of its error
#   requests   how many it made
#   save       a name under which later steps find that, as in $name.id

shared:
  - &pay {action: payment.send, key: k1, params: '{"invoice": "1", "from": "ops", "to": "acme", "cents": 4200}'}
  - &other {action: payment.send, key: k2, params: '{"invoice": "2", "from": "ops", "to": "acme", "cents": 100}'}
  - &large {action: payment.send, key: k3, params: '{"invoice": "3", "from": "ops", "to": "acme", "cents": 90000}'}
  - &blocked {action: payment.send, key: k4, params: '{"invoice": "4", "from": "ops", "to": "blocked", "cents": 1}'}
  - &bare {action: payment.bare, key: k5, params: "{}"}
  - &open {topology: invoices, subject: "1", key: r1}
  - &worker {parent: pay-invoices, new: worker, ttl: 3600, maxAmount: {EUR: 1000}}
  - &reserve {action: shop.reserve, params: '{"order": "1"}'}
  - &charge {action: shop.charge, params: '{"order": "1", "cents": 4200}'}

cases:
  # The outcomes
  - name: the same key pays once
    paid: 1
    steps:
      - {do: execute, with: *pay, save: first, requests: 1, has: {state: STATE_SUCCEEDED, amount: "4200", decimals: 2, result: {cents: 4200}}}
      - {do: execute, with: *pay, has: {id: $first.id}}
      - {do: get, with: {id: $first.id}, has: {state: STATE_SUCCEEDED}}
  - name: a denial
    steps:
      - {do: execute, with: *blocked, want: denied, has: {reasons: [{code: POLICY_DENIED}]}}
      - {do: propose, with: *blocked, want: denied}
  - name: a duplicate
    paid: 1
    steps:
      - {do: execute, with: *pay, save: first}
      - {do: execute, with: {<<: *pay, key: again}, want: duplicate, has: {duplicateOf: $first.id}}
  - name: a declined payment
    paid: 1 # the bank books it as declined
    steps:
      - {do: execute, with: *pay, bank: [decline], want: failed, has: {state: STATE_FAILED}}
  - name: a target that is still working
    paid: 1
    steps:
      - {do: execute, with: *pay, bank: [processing], want: waiting, has: {state: STATE_PROCESSING}}
  - name: an outcome that Remit cannot find out
    paid: 1
    steps:
      - {do: execute, with: *bare, bank: [lose-reply], want: unknown, has: {state: STATE_ESCALATED}}
  - name: a reply that the bank lost is read back
    paid: 1
    steps:
      - {do: execute, with: *pay, bank: [lose-reply], has: {state: STATE_SUCCEEDED}}
  - name: a proposal sends nothing until it is executed
    paid: 1
    steps:
      - {do: propose, with: *other}
      - {do: propose, with: *pay, save: first, has: {state: STATE_APPROVED}}
      - {do: execute-id, with: {id: $first.id}, has: {state: STATE_SUCCEEDED}}
      - {do: propose, with: *pay, has: {state: STATE_SUCCEEDED}}
  - name: a cancelled intent has failed
    steps:
      - {do: execute, with: *large, want: waiting, save: first}
      - {do: cancel, with: {id: $first.id}, faults: [lose-reply], has: {state: STATE_CANCELLED}}
      - {do: execute, with: *large, want: failed}
  - name: a preview stores nothing
    steps:
      - {do: preview, with: *large, faults: [lose-reply], has: {intent: {state: STATE_AWAITING_APPROVAL}, policy: {allow: true}}}
      - {do: preview, with: *blocked, has: {intent: {state: STATE_DENIED}}}
  - name: a state from a later release is unknown
    steps:
      - {do: execute, with: *pay, faults: [new-state], want: unknown, has: {id: in_1}}

  # Refusals
  - name: refusals are not repeated
    paid: 1
    steps:
      - {do: execute, with: {<<: *pay, params: '{"invoice": "1", "from": "ops", "to": "acme", "cents": "many"}'}, want: refused, reason: INVALID_PARAMS, field: params.cents, requests: 1}
      - {do: execute, with: *pay, token: remit_wrong, want: refused, reason: INVALID_TOKEN, requests: 1}
      - {do: get, with: {id: in_none}, want: refused, reason: INTENT_NOT_FOUND, requests: 1}
      - {do: execute, with: *pay}
      - {do: execute, with: {<<: *other, key: k1}, want: refused, reason: IDEMPOTENCY_KEY_REUSED}
  - name: overload is waited out
    paid: 1
    steps:
      - {do: execute, with: *pay, faults: [overloaded, overloaded], requests: 3}
  - name: a longer wait than the client has is a refusal
    steps:
      - {do: execute, with: *pay, faults: [come-back], want: refused, reason: RATE_LIMITED, requests: 1}
  - name: a request that never left is not unknown
    steps:
      - {do: execute, with: *pay, down: true, retry_for: 0.2, want: unreachable}

  # Requests that may have left
  - name: what is lost on the way is repeated
    paid: 1
    steps:
      - {do: execute, with: *bare, faults: [lose-request, lose-reply, cut-reply], requests: 4}
  - name: what a proxy or Remit calls passing is repeated
    paid: 1
    steps:
      - {do: execute, with: *bare, faults: [bad-gateway, too-many, no-database], requests: 4}
  - name: giving up after sending is unknown
    paid: 1
    steps:
      - {do: execute, with: *bare, faults: [lose-reply...], retry_for: 0.2, want: unknown}
      - {do: execute, with: *bare, faults: [no-database...], retry_for: 0.2, want: unknown}
      - {do: propose, with: *bare, faults: [bad-gateway...], retry_for: 0.2, want: unknown}
      - {do: execute, with: *bare}
  - name: a server that has gone after sending is unknown
    paid: 1
    steps:
      - {do: execute, with: *bare, faults: [go-away], retry_for: 0.5, want: unknown}
  - name: a refusal after a try in doubt is unknown
    paid: 1
    steps:
      - {do: execute, with: *bare, faults: [lose-reply, drop-token], want: unknown, requests: 2}
      - {do: execute, with: *bare, faults: [lose-reply, come-back], want: unknown, requests: 2}
  - name: only Remit's own reason proves a refusal
    paid: 1
    steps:
      - {do: execute, with: *bare, faults: [forbidden], want: unknown, requests: 1}
      - {do: execute, with: *bare, faults: [misdirected], want: unknown, requests: 1}
      - {do: execute, with: *bare, faults: [bare-refusal], want: unknown, requests: 1}
      - {do: execute, with: *bare, faults: [other-domain], want: unknown, requests: 1}
      - {do: execute, with: *bare, faults: [internal], want: unknown, requests: 1}
  - name: only Remit's own answer proves success
    paid: 1
    steps:
      - {do: execute, with: *bare, faults: [login-page], want: unknown, requests: 1}
      - {do: execute, with: *bare, faults: [empty-reply], want: unknown, requests: 1}
  - name: a redirect is not followed
    steps:
      - {do: execute, with: *bare, faults: [redirect], want: unknown, requests: 1}
  - name: a read with no answer is not an outcome
    steps:
      - {do: get, with: {id: in_1}, faults: [lose-reply...], retry_for: 0.2, want: unreachable}
  - name: an approval whose reply is lost
    paid: 1
    steps:
      - {do: execute, with: *large, want: waiting, save: first, has: {requirements: [{group: finance, count: 2}]}}
      - {do: approve, as: approver-a, with: {id: $first.id, digest: $first.digest}, faults: [forbidden], want: unknown}
      - {do: approve, as: approver-b, with: {id: $first.id, digest: $first.digest}, faults: [lose-reply], requests: 2}
      - {do: wait, with: {id: $first.id}}

  # Numbers and text
  - name: values arrive as they were given
    steps:
      - do: propose
        with: {<<: *bare, params: '{"any": [19.99, 0.1, 1e-7, 9007199254740991, -9007199254740991, "9007199254740993", "é 😀 \"", null, false, {}]}'}
        has: {params: {any: [19.99, 0.1, 1e-7, 9007199254740991, -9007199254740991, "9007199254740993", 'é 😀 "', null, false, {}]}}
  - name: what would change on the way does not leave
    steps:
      - {do: execute, with: {<<: *bare, params: '{"any": 9007199254740993}'}, want: refused, reason: INVALID_PARAMS, requests: 0}
      - {do: execute, with: {<<: *bare, params: '{"any": [1234567.12345678901234]}'}, want: refused, reason: INVALID_PARAMS, requests: 0}
      - {do: execute, with: {<<: *bare, params: '{"any": 1.00000000000000000001}'}, want: refused, reason: INVALID_PARAMS, requests: 0}
      - {do: execute, with: {<<: *bare, params: '{"any": 1e680507880}'}, want: refused, reason: INVALID_PARAMS, requests: 0}
      - {do: execute, with: {<<: *bare, params: '{"any": 1e-400}'}, want: refused, reason: INVALID_PARAMS, requests: 0}
      - {do: execute, with: {<<: *bare, params: '{"any": {"a": 1, "\u0061": 2}}'}, want: refused, reason: INVALID_PARAMS, requests: 0}
      - {do: execute, with: {<<: *bare, params: '{"any": "\ud800"}'}, want: refused, reason: INVALID_PARAMS, requests: 0}
      - {do: execute, with: {<<: *bare, params: '{"any": NaN}'}, want: refused, reason: INVALID_PARAMS, requests: 0}
      - {do: execute, with: {<<: *bare, params: '{"any": 1'}, want: refused, reason: INVALID_PARAMS, requests: 0}
      - {do: execute, with: {<<: *bare, params: "[]"}, want: refused, reason: INVALID_PARAMS, requests: 0}
  - name: a large amount keeps its digits
    steps:
      - {do: execute, with: *pay, faults: [large-amount], has: {amount: "9223372036854775807"}}

  # Waiting and watching
  - name: a wait outlives its connections
    paid: 1
    steps:
      - {do: execute, with: *large, want: waiting, save: waiting, has: {state: STATE_AWAITING_APPROVAL}}
      - {do: wait, with: {id: $waiting.id}, faults: [lose-request, break-stream, cut-reply, overloaded, break-stream], approve: true, has: {state: STATE_SUCCEEDED}}
  - name: a wait ends with the outcome
    steps:
      - {do: execute, with: *blocked, want: denied, save: first}
      - {do: wait, with: {id: $first.id}, want: denied}
  - name: a wait that cannot go on is unknown
    steps:
      - {do: execute, with: *large, want: waiting, save: first}
      - {do: wait, with: {id: $first.id}, faults: [break-stream, drop-token], want: unknown, has: {state: STATE_AWAITING_APPROVAL}}
      - {do: wait, with: {id: in_none}, want: unknown, requests: 1}
  - name: a watch gives each change once
    paid: 2
    steps:
      - {do: execute, with: *pay, save: first}
      - {do: execute, with: *large, want: waiting, save: waiting}
      - do: watch
        with: {ids: [$first.id, $waiting.id]}
        faults: [break-stream, break-stream, break-stream]
        approve: true
        has: [{first: STATE_SUCCEEDED, last: STATE_SUCCEEDED}, {first: STATE_AWAITING_APPROVAL, last: STATE_SUCCEEDED}]

  # Batches
  - name: a batch whose reply is lost pays once
    paid: 2
    steps:
      - {do: preview-batch, with: {members: [*pay, *bare]}, has: {batch: {size: 2}}}
      - {do: execute-batch, with: {key: b, members: [*pay, *bare]}, faults: [forbidden], want: unknown}
      - {do: execute-batch, with: {key: b, members: [*pay, *bare]}, faults: [lose-reply], save: first, has: {state: BATCH_STATE_DONE}}
      - {do: get-batch, with: {id: $first.id}, has: {members: [{action: payment.send}, {action: payment.bare}]}}
  - name: a batch is approved without one member
    paid: 1
    steps:
      - {do: execute-batch, with: {key: b, members: [*pay, *large], sequence: false}, want: waiting, save: first}
      - {do: approve-batch, as: approver-a, with: {id: $first.id, digest: $first.digest, reject: [$first.members.1.id]}, has: {rejected: 1}}
      - {do: wait-batch, with: {id: $first.id}, want: partial}
  - name: a wait for a batch outlives its connections
    paid: 2
    steps:
      - {do: execute-batch, with: {key: b, members: [*pay, *large], sequence: true}, want: waiting, save: waiting}
      - {do: wait-batch, with: {id: $waiting.id}, faults: [pass, drop-token], want: unknown, has: {state: BATCH_STATE_AWAITING_APPROVAL}}
      - {do: wait-batch, with: {id: $waiting.id}, faults: [lose-reply], approve: true, has: {state: BATCH_STATE_DONE}}
  - name: a batch that did nothing says why
    paid: 1
    steps:
      - {do: execute, with: *pay}
      - {do: execute-batch, with: {key: a, members: [*blocked]}, want: denied}
      - {do: execute-batch, with: {key: b, members: [{<<: *pay, key: ""}, {<<: *blocked, key: ""}]}, want: duplicate}
      - {do: propose-batch, with: {key: c, members: [*other]}, save: third, has: {state: BATCH_STATE_APPROVED}}
      - {do: cancel-batch, with: {id: $third.id}}
      - {do: execute-batch-id, with: {id: $third.id}, want: failed}
  - name: one bad member refuses its batch
    steps:
      - {do: execute-batch, with: {key: b, members: [*pay, {<<: *bare, params: '{"any": 9007199254740993}'}]}, want: refused, reason: INVALID_PARAMS, requests: 0}
  - name: a sequence is undone
    shop: true
    books: [reserve, charge, refund, release]
    steps:
      - do: execute-batch
        as: checkout
        with: {key: b, sequence: true, undo: true, members: [*reserve, *charge, {action: shop.ship, params: '{"order": "1", "to": "nowhere"}'}]}
        want: undone

  # Delegation
  - name: a sub-agent has a part of the authority
    paid: 1
    steps:
      - {do: delegate, with: *worker, faults: [overloaded], save: worker, has: {grant: {maxAmount: {EUR: "1000"}}}}
      - {do: execute, token: $worker.token, with: *other, has: {proposer: payer/worker}}
      - {do: execute, token: $worker.token, with: *pay, want: denied}
  - name: a delegation that may have arrived is not repeated
    steps:
      - {do: delegate, with: *worker, faults: [lose-reply], want: unknown, requests: 1}
      - {do: delegate, with: *worker, want: refused, reason: PRINCIPAL_EXISTS}

  # Runs
  - name: a payment cites the evidence of a run
    paid: 1
    steps:
      - {do: open-run, as: clerk, with: *open, faults: [lose-reply], save: the}
      - {do: send, as: clerk, with: {run: $the.run, task: amount, summary: '{"cents": 4200}'}, faults: [lose-reply], save: sent}
      - {do: gather, with: {run: $the.run, task: pay, tasks: [amount]}, faults: [lose-reply], save: inputs, has: {evidence: {amount: $sent.messages.0.handle}}}
      - {do: execute, with: {action: payment.checked, key: a, params: '{"invoice": "1", "cents": 9900}', evidence: {amount: $inputs.evidence.amount}}, want: denied}
      - {do: execute, with: {action: payment.checked, key: b, params: '{"invoice": "1", "cents": 4200}', evidence: {amount: $inputs.evidence.amount}}}
      - {do: send, with: {run: $the.run, task: pay, basis: $inputs.handle, summary: "{}"}}
      - {do: get-run, with: {run: $the.run}, has: {state: RUN_STATE_DONE, messages: 2}}
  - name: a change to a run that may have arrived is unknown
    steps:
      - {do: open-run, as: clerk, with: *open, faults: [forbidden], want: unknown}
      - {do: open-run, as: clerk, with: *open, save: the}
      - {do: send, as: clerk, with: {run: $the.run, task: amount, summary: '{"cents": 1}'}, faults: [lose-reply, drop-token], want: unknown}
      - {do: send, as: clerk, with: {run: $the.run, task: amount, summary: '{"cents": 1}'}}
      - {do: send, as: clerk, with: {run: $the.run, task: amount, summary: '{"cents": 2}'}, want: refused, reason: ALREADY_DONE}
  - name: a task whose input has failed has no work
    steps:
      - {do: open-run, as: clerk, with: *open, save: the}
      - {do: send, as: clerk, with: {run: $the.run, task: amount, outcome: failed}}
      - {do: gather, with: {run: $the.run, task: pay}, want: no-work}
  - name: a task is claimed once, and only its last holder can send
    steps:
      - {do: claim-task, as: clerk, with: &claim {topology: invoices, leaseFor: 600}, has: {run: ""}, requests: 1}
      - {do: open-run, as: clerk, with: *open, save: the}
      - {do: claim-task, as: clerk, with: {<<: *claim, leaseFor: 0.05}, faults: [overloaded], save: lapsed, has: {run: $the.run, task: amount}}
      - {do: claim-task, as: clerk, with: {<<: *claim, wait: 20}, save: held, has: {run: $the.run}}
      - {do: claim-task, as: clerk, with: *claim, has: {run: ""}}
      - {do: send, as: clerk, with: &total {run: $the.run, task: amount, summary: '{"cents": 1}', lease: $lapsed.lease}, want: refused, reason: LEASE_LOST}
      - {do: send, as: clerk, with: {<<: *total, lease: $held.lease}, faults: [lose-reply], save: sent}
      # The lease is no part of the key.
      - {do: send, as: clerk, with: {<<: *total, lease: ""}, has: {messages: [{handle: $sent.messages.0.handle}]}}
  - name: a cancelled run takes its leases with it
    steps:
      - {do: open-run, as: clerk, with: *open, save: the}
      - {do: claim-task, as: clerk, with: *claim, save: held}
      - {do: cancel-run, with: {run: $the.run}, want: refused}
      - {do: cancel-run, as: clerk, with: {run: $the.run}, faults: [lose-reply], has: {state: RUN_STATE_CANCELLED}}
      - {do: send, as: clerk, with: {<<: *total, lease: $held.lease}, want: refused, reason: LEASE_LOST}
