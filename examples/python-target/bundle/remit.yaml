principals:
  support: {kind: agent}
  lead: {kind: human, groups: [support-leads]}

targets:
  credits:
    timeout: 5s
    grpc:
      address: ${CREDITS_ADDRESS}
      metadata: {authorization: "Bearer ${CREDITS_TOKEN}"}

actions:
  credit.give:
    description: Give a customer store credit for one ticket.
    summary: $"Give {params.customer} {money.format(params.cents, "EUR")} of credit"
    target: credits
    policy: credits
    params:
      type: object
      required: [ticket, customer, cents]
      properties:
        ticket: {type: string}
        customer: {type: string, minLength: 1}
        cents: {type: integer, minimum: 1}
    resource: $"customer/{params.customer}"
    amount: params.cents
    unit: EUR
    once_per: params.ticket
    facts:
      balance:
        json: '{"query": "balance", "customer": params.customer}'
        value: response.body.records[0]
    call:
      json: '{"ticket": params.ticket, "customer": params.customer, "cents": params.cents}'
    readback:
      match: record.intent_id == intent_id
      agrees: '[record.result.ticket, record.result.customer, record.result.cents] == [params.ticket, params.customer, params.cents]'
    recovery: {fence: true}
    inventory:
      json: '{"query": "credits", "since": since, "until": until}'
      id: record.id
      intent: record.reference
      amount: record.cents
      resource: $"customer/{record.customer}"
      once_per: record.ticket

grants:
  give-credit:
    to: support
    rights: [propose, execute]
    actions: [credit.give]
    resources: [customer/*]
    budgets: [{unit: EUR, amount: 100000, per: day}]
  approve-credit: {to: "group:support-leads", rights: [approve, resolve, inspect], actions: ["*"], resources: ["*"]}
