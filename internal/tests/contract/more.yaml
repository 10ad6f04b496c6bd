# What the cases need beside the payments bundle.
principals:
  clerk: {kind: agent}

artefacts:
  total:
    schema: {required: [cents], properties: {cents: {type: integer}}}
  note:
    schema: {properties: {text: {type: string}}}

topologies:
  invoices:
    opened_by: clerk
    output: pay
    tasks:
      amount: {by: clerk, makes: total}
      pay: {by: payer, makes: note, needs: [amount]}
    effects:
      "payment.*": {propose: [payer], execute: [payer], delegate: [payer], approve: ["group:finance"], resolve: ["group:finance"]}

actions:
  payment.checked:
    target: bank
    policy: open
    params: {required: [invoice, cents], properties: {invoice: {type: string}, cents: {type: integer}}}
    resource: '"account/ops"'
    evidence:
      topology: invoices
      subject: params.invoice
      max_age: 72h
      slots:
        amount: {agrees: artefact.cents == params.cents}
    call: {method: POST, path: /accounts/ops/payments, json: '{"reference": intent_id, "to": "acme", "cents": params.cents}'}
  # It has neither a business key nor a readback, so only a client's own care keeps it from paying twice.
  payment.bare:
    target: bank
    policy: open
    params: {properties: {any: {}}}
    resource: '"account/ops"'
    call: {method: POST, path: /accounts/ops/payments, json: '{"reference": intent_id, "to": "acme", "cents": 1}'}
