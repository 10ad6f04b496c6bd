principals:
  TEAM.agent: {kind: agent}

targets:
  TEAM.bank:
    http:
      url: ${SECRETS_URL}
      headers: {Authorization: "Bearer ${SECRETS_TOKEN}"}
      idempotency_header: Idempotency-Key

actions:
  TEAM.pay:
    target: TEAM.bank
    policy: payments
    params:
      required: [invoice, to, cents]
      properties: {invoice: {type: string}, to: {type: string}, cents: {type: integer, minimum: 1}}
    resource: $"account/TEAM"
    amount: params.cents
    unit: EUR
    once_per: params.invoice
    call:
      method: POST
      path: /accounts/TEAM/payments
      json: '{"reference": intent_id, "invoice": params.invoice, "to": params.to, "cents": params.cents}'
    readback:
      path: /payments?reference={intent_id}
      records: response.body.payments
      match: record.reference == intent_id
      agrees: '[record.invoice, record.to, record.cents] == [params.invoice, params.to, params.cents]'

grants:
  TEAM.pays:
    to: TEAM.agent
    rights: [propose, execute, delegate]
    actions: [TEAM.pay]
    resources: [account/TEAM]
    budgets: [{unit: EUR, amount: 5000000, per: total}]
  TEAM.approves: {to: "group:TEAM-approvers", rights: [approve], actions: ["*"], resources: ["*"]}
