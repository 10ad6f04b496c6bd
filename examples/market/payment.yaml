targets:
  bank:
    timeout: 2s
    http:
      url: ${BANK_URL}
      headers: {Authorization: "Bearer ${BANK_TOKEN}"}
      idempotency_header: Idempotency-Key

actions:
  provider.pay:
    description: Pay the winner of one tender for work that has been delivered.
    fields: {provider: params.provider, tender: params.tender}
    summary: $"Pay {money.format(params.cents, "EUR")} to {params.provider} for {params.tender}"
    target: bank
    policy: market
    params:
      type: object
      required: [tender, provider, cents]
      properties: {tender: {type: string}, provider: {type: string}, cents: {type: integer, minimum: 1}}
    resource: $"account/purchasing"
    amount: params.cents
    unit: EUR
    once_per: params.tender
    evidence:
      topology: market
      subject: params.tender
      max_age: 8h
      slots:
        award: {agrees: '[artefact.provider, artefact.cents] == [params.provider, params.cents]'}
        work: {}
    call:
      method: POST
      path: /accounts/purchasing/payments
      json: '{"reference": intent_id, "to": params.provider, "cents": params.cents}'
    # The bank's 422 says that this intent's key has been used, so money may have moved.
    replies: {unknown: response.status == 422}
    readback:
      path: /payments?reference={intent_id}
      records: response.body.payments
      match: record.reference == intent_id
      agrees: '[record.to, record.cents] == [params.provider, params.cents]'
    recovery: {dedupe: 23h, attempts: 3, give_up: 1h}

grants:
  pay-providers:
    to: treasury
    rights: [propose, execute]
    actions: [provider.pay]
    resources: [account/purchasing]
    max_amount: {EUR: 20_000}
