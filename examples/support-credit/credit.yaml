targets:
  bank:
    timeout: 2s
    http:
      url: ${BANK_URL}
      headers: {Authorization: "Bearer ${BANK_TOKEN}"}
      idempotency_header: Idempotency-Key

actions:
  credit.issue:
    description: Credit a customer for one ticket.
    fields: {customer: params.customer}
    summary: $"Credit {money.format(params.cents, "EUR")} to {params.customer}"
    target: bank
    policy: support
    params:
      type: object
      required: [ticket, customer, cents]
      properties: {ticket: {type: string}, customer: {type: string}, cents: {type: integer, minimum: 1}}
    resource: $"account/goodwill"
    amount: params.cents
    unit: EUR
    once_per: params.ticket
    evidence:
      topology: support
      subject: params.ticket
      max_age: 4h
      slots:
        offer: {agrees: '[artefact.customer, artefact.cents] == [params.customer, params.cents]'}
        policy: {agrees: artefact.pass}
        fraud: {agrees: artefact.pass}
        ledger: {agrees: artefact.pass}
    call:
      method: POST
      path: /accounts/goodwill/payments
      json: '{"reference": intent_id, "to": params.customer, "cents": params.cents}'
    # The bank's 422 says that this intent's key has been used, so money may have moved.
    replies: {unknown: response.status == 422}
    readback:
      path: /payments?reference={intent_id}
      records: response.body.payments
      match: record.reference == intent_id
      agrees: '[record.to, record.cents] == [params.customer, params.cents]'
    recovery: {dedupe: 23h, attempts: 3, give_up: 1h}

grants:
  issue-credits:
    to: closer
    rights: [propose, execute]
    actions: [credit.issue]
    resources: [account/goodwill]
    max_amount: {EUR: 5000}
    budgets: [{unit: EUR, amount: 100_000, per: day}]
  approve-credits: {to: "group:support-leads", rights: [approve], actions: [credit.issue], resources: [account/goodwill]}
