# Whatever this team declares begins with "billing.".
principals:
  billing.agent: {kind: agent}

targets:
  billing.bank:
    http:
      url: ${BILLING_BANK_URL}
      headers: {Authorization: "Bearer ${BILLING_BANK_TOKEN}"}
      idempotency_header: Idempotency-Key

actions:
  billing.refund:
    description: Refund one order.
    summary: $"Refund {money.format(params.cents, "EUR")} to {params.to}"
    target: billing.bank
    policy: refunds
    params:
      required: [order, to, cents]
      properties:
        order: {type: string}
        to: {type: string}
        cents: {type: integer, minimum: 1}
    resource: '"account/billing"'
    amount: params.cents
    unit: EUR
    once_per: params.order
    call:
      method: POST
      path: /accounts/billing/payments
      json: '{"reference": intent_id, "to": params.to, "cents": params.cents}'
    readback:
      path: /payments?reference={intent_id}
      records: response.body.payments
      match: record.reference == intent_id
      agrees: '[record.to, record.cents] == [params.to, params.cents]'

grants:
  billing.refunds:
    to: billing.agent
    rights: [propose, execute]
    actions: [billing.refund]
    resources: [account/billing]
    budgets: [{unit: EUR, amount: 5000000, per: day}]
  billing.approvals: {to: "group:billing-approvers", rights: [approve], actions: ["*"], resources: ["*"]}
