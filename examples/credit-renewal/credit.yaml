targets:
  bank:
    timeout: 2s
    http:
      url: ${BANK_URL}
      headers: {Authorization: "Bearer ${BANK_TOKEN}"}
      idempotency_header: Idempotency-Key

actions:
  credit.renew:
    description: Advance a renewed credit line.
    fields: {borrower: params.borrower, facility: params.facility}
    summary: $"Renew {params.facility} for {params.borrower} at {money.format(params.cents, "EUR")}"
    target: bank
    policy: credit
    params:
      type: object
      required: [facility, borrower, cents]
      properties: {facility: {type: string}, borrower: {type: string}, cents: {type: integer, minimum: 1}}
    resource: $"account/lending"
    amount: params.cents
    unit: EUR
    once_per: params.facility
    evidence:
      topology: renewal
      subject: params.facility
      max_age: 7d
      slots:
        request: {agrees: artefact.borrower == params.borrower}
        terms: {agrees: artefact.renew and artefact.cents == params.cents}
    call:
      method: POST
      path: /accounts/lending/payments
      json: '{"reference": intent_id, "to": params.borrower, "cents": params.cents}'
    # The bank's 422 says that this intent's key has been used, so money may have moved.
    replies: {unknown: response.status == 422}
    readback:
      path: /payments?reference={intent_id}
      records: response.body.payments
      match: record.reference == intent_id
      agrees: '[record.to, record.cents] == [params.borrower, params.cents]'
    recovery: {dedupe: 23h, attempts: 3, give_up: 1h}

grants:
  propose-renewals:
    to: underwriter
    rights: [propose]
    actions: [credit.renew]
    resources: [account/lending]
    max_amount: {EUR: 50_000_000}
  approve-renewals: {to: "group:credit-officers", rights: [approve], actions: [credit.renew], resources: [account/lending]}
  book-renewals:
    to: loan-system
    rights: [execute]
    actions: [credit.renew]
    resources: [account/lending]
    budgets: [{unit: EUR, amount: 200_000_000, per: day}]
