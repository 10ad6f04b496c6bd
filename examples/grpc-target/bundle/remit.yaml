principals:
  support: {kind: agent}
  lead: {kind: human, groups: [support-leads]}

targets:
  credits:
    timeout: 2s
    grpc:
      address: 127.0.0.1:7500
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
    call:
      json: '{"customer": params.customer, "cents": params.cents}'
    readback:
      match: record.intent_id == intent_id
      agrees: '[record.credit.customer, record.credit.cents] == [params.customer, params.cents]'
    recovery: {fence: true}

grants:
  give-credit:
    to: support
    rights: [propose, execute]
    actions: [credit.give]
    resources: [customer/*]
    budgets: [{unit: EUR, amount: 100000, per: day}]
  approve-credit: {to: "group:support-leads", rights: [approve, resolve], actions: [credit.give], resources: ["*"]}
