principals:
  payer: {kind: agent}
  stranger: {kind: agent}
  approver-a: {kind: human, groups: [finance]}
  approver-b: {kind: human, groups: [finance]}
  auditor: {kind: human}
  operator: {kind: human}

targets:
  bank:
    timeout: 20s
    http:
      url: ${BANK_URL}
      headers: {Authorization: "Bearer ${BANK_TOKEN}"}
      idempotency_header: Idempotency-Key
      attempt_header: Remit-Attempt

actions:
  payment.send:
    description: Pay one invoice.
    summary: $"Pay {params.cents} cents to {params.to}"
    target: bank
    policy: payments
    params:
      type: object
      required: [invoice, from, to, cents]
      properties:
        invoice: {type: string}
        from: {type: string}
        to: {type: string}
        cents: {type: integer, minimum: 1}
    resource: $"account/{params.from}"
    amount: params.cents
    unit: EUR
    once_per: params.invoice
    deadlines: {approve: 24h, execute: 1h}
    call:
      method: POST
      path: /accounts/{params.from}/payments
      json: '{"reference": intent_id, "to": params.to, "cents": params.cents}'
    readback:
      path: /payments?reference={intent_id}
      records: response.body.payments
      match: record.reference == intent_id
      agrees: '[record.to, record.cents] == [params.to, params.cents]'
      more: response.body.next != null
      next: response.body.next
    status:
      succeeded: record.status == "settled"
      processing: record.status == "processing"
      failed: record.status == "declined"
    recovery: {attempts: 3}

grants:
  pay-invoices:
    to: payer
    rights: [propose, execute]
    actions: [payment.*]
    resources: [account/ops]
    max_amount: {EUR: 1000000}
    budgets: [{unit: EUR, amount: 5000000, per: total}]
  approve-payments: {to: "group:finance", rights: [approve, resolve], actions: [payment.*], resources: ["*"]}
  audit: {to: auditor, rights: [inspect], actions: ["*"], resources: ["*"]}
  operate: {to: operator, rights: [administer, freeze]}
