# Who may pay what, and how Remit finds out whether a payment happened.
# The rules about each payment are in payments.rego.

principals:
  payer: {kind: agent}
  approver-a: {kind: human, groups: [finance]}
  approver-b: {kind: human, groups: [finance]}
  auditor: {kind: human}
  operator: {kind: human}

targets:
  bank:
    timeout: 5s
    http:
      url: http://127.0.0.1:9090
      # The server reads the variable when it calls. No agent ever sees it.
      headers: {Authorization: "Bearer ${BANK_TOKEN}"}
      idempotency_header: Idempotency-Key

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
        invoice: {type: string, minLength: 1, maxLength: 64, description: The invoice's number.}
        from: {type: string, minLength: 1, maxLength: 64, description: The account that pays.}
        to: {type: string, minLength: 1, maxLength: 64, description: The payee's account.}
        cents: {type: integer, minimum: 1, description: The amount in euro cents.}
    resource: $"account/{params.from}"
    amount: params.cents
    unit: EUR
    once_per: params.invoice # an invoice is paid once, however often an agent asks
    call:
      method: POST
      path: /accounts/{params.from}/payments
      json: '{"reference": intent_id, "invoice": params.invoice, "to": params.to, "cents": params.cents}'
    # The bank's 422 says that this intent's key has been used, so money may have moved.
    replies: {unknown: response.status == 422}
    # When a reply is lost, Remit asks the bank's own records before it tries again.
    readback:
      path: /payments?reference={intent_id}
      records: response.body.payments
      match: record.reference == intent_id
      agrees: record.invoice == params.invoice and record.to == params.to and record.cents == params.cents
      more: response.body.next != null
      next: response.body.next
    # All payments of a period, for `remit reconcile` and for taking back those that a restore forgot.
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
    status:
      succeeded: record.status == "settled"
      processing: record.status == "processing"
      failed: record.status == "declined"
    # Declare only what your bank promises: here, that it keeps idempotency keys for a day.
    recovery: {dedupe: 23h}

grants:
  pay-invoices:
    to: payer
    rights: [propose, execute]
    actions: [payment.*]
    resources: [account/ops]
    max_amount: {EUR: 1_000_000}
    budgets: [{unit: EUR, amount: 5_000_000, per: day}]
  approve-payments: {to: "group:finance", rights: [approve, resolve], actions: [payment.*], resources: ["*"]}
  audit: {to: auditor, rights: [inspect], actions: ["*"], resources: ["*"]}
  oversee-all: {to: operator, rights: [inspect], actions: ["*"], resources: ["*"]}
  operate: {to: operator, rights: [administer, freeze]}
