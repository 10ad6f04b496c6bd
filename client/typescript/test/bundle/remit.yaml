# There is no business key and no readback, and the bank pays as often as it is asked. So only the
# client's key keeps it from paying twice.
principals:
  payer: { kind: agent }
  drafter: { kind: agent }
  approver: { kind: human, groups: [finance] }

targets:
  bank:
    http:
      url: ${TEST_BANK_URL}

actions:
  payment.send:
    description: Pay someone.
    summary: $"Pay {params.to}"
    target: bank
    policy: payments
    params:
      required: [to, cents]
      properties: { to: { type: string }, cents: { type: integer }, memo: { type: string } }
    resource: '"account/ops"'
    amount: params.cents
    unit: EUR
    call: { method: POST, path: /payments, json: '{"to": params.to, "cents": params.cents}' }
  payment.count:
    target: bank
    policy: payments
    read_only: true
    params: { required: [to], properties: { to: { type: string } } }
    resource: '"account/ops"'
    call: { method: GET, path: "/payments/{params.to}" }

grants:
  pay: { to: payer, rights: [propose, execute, delegate], actions: [payment.*], resources: [account/ops] }
  draft: { to: drafter, rights: [propose], actions: [payment.send], resources: [account/ops] }
  approve: { to: "group:finance", rights: [approve], actions: [payment.*], resources: ["*"] }

artefacts:
  note:
    max_body: 1000
    schema: { properties: { text: { type: string } } }

topologies:
  notes:
    opened_by: drafter
    output: file
    tasks:
      draft: { by: drafter, makes: note }
      check: { by: drafter, makes: note }
      file: { by: payer, makes: note, needs: [draft, check], gather: { partial: fail } }
    effects:
      payment.send: { propose: [payer, drafter], execute: [payer], delegate: [payer], approve: ["group:finance"] }
      payment.count: { propose: [payer], execute: [payer], delegate: [payer], approve: ["group:finance"] }
    routes:
      second-look: { by: payer, wakes: [check] }
