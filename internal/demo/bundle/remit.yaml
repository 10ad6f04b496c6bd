principals:
  payer: {kind: agent}
  assistant: {kind: agent} # holds no grant
  treasurer: {kind: human, groups: [finance]}
  approver-a: {kind: human, groups: [finance]}
  approver-b: {kind: human, groups: [finance]}
  auditor: {kind: human}
  operator: {kind: human}

targets:
  bank:
    timeout: 10s
    http:
      url: ${BANK_URL}
      headers: {Authorization: "Bearer ${BANK_TOKEN}"}
      attempt_header: Remit-Attempt

actions:
  payment.send:
    description: Pay one invoice.
    summary: $"Pay {money.format(params.cents, "EUR")} to {params.to} for invoice {params.invoice}"
    fields: {payee: params.to, invoice: params.invoice}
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
    call:
      method: POST
      path: /accounts/{params.from}/payments
      json: '{"reference": intent_id, "invoice": params.invoice, "to": params.to, "cents": params.cents}'
    readback:
      path: /payments?reference={intent_id}
      records: response.body.payments
      match: record.reference == intent_id
      agrees: '[record.invoice, record.to, record.cents] == [params.invoice, params.to, params.cents]'
      more: response.body.next != null
      next: response.body.next
    inventory:
      path: /payments?since={since}&until={until}
      records: response.body.payments
      more: response.body.next != null
      next: response.body.next
      id: record.id
      intent: object.get(record, "reference", null)
      amount: record.cents
      resource: $"account/{record.from}"
      once_per: object.get(record, "invoice", "")
      time: record.created_at
    status:
      succeeded: record.status == "settled"
      processing: record.status == "processing"
      failed: record.status == "declined"
    # No idempotency key is sent, so the bank pays as often as it is asked. It can only be told to
    # refuse old attempts.
    recovery:
      fence: {method: POST, path: /fences, json: '{"reference": intent_id, "attempt": attempt}'}

grants:
  pay-invoices:
    to: payer
    rights: [propose, execute, delegate]
    actions: [payment.*]
    resources: [account/ops]
    purposes: [invoices]
    max_amount: {EUR: 1_000_000}
    budgets: [{unit: EUR, amount: 5_000_000, per: day}]
  treasury: {to: treasurer, rights: [propose, execute], actions: [payment.*], resources: [account/ops]}
  approve-payments: {to: "group:finance", rights: [approve, resolve], actions: [payment.*], resources: ["*"]}
  audit: {to: auditor, rights: [inspect], actions: ["*"], resources: ["*"]}
  oversee-all: {to: operator, rights: [inspect], actions: ["*"], resources: ["*"]}
  operate: {to: operator, rights: [administer, freeze]}
