principals:
  payer: {kind: agent}
  approver-a: {kind: human, groups: [finance]}
  approver-b: {kind: human, groups: [finance]}
  auditor: {kind: human}
  operator: {kind: human}

targets:
  bank:
    timeout: 2s
    http:
      url: http://127.0.0.1:9090
      headers: {Authorization: "Bearer ${BANK_TOKEN}"}
      idempotency_header: Idempotency-Key

actions:
  payment.send:
    description: Pay one invoice.
    summary: $"Pay {money.format(params.cents, "EUR")} to {params.to}"
    target: bank
    policy: payments                    # the Rego package that decides
    params:                             # JSON Schema; undeclared fields are refused
      type: object
      required: [invoice, from, to, cents]
      properties:
        invoice: {type: string}
        from: {type: string}
        to: {type: string}
        cents: {type: integer, minimum: 1}
    resource: $"account/{params.from}"  # or a list, all of which must be covered
    amount: params.cents
    unit: EUR                           # or unit_from: an expression
    once_per: params.invoice            # the business key, within this action
    deadlines: {approve: 24h, execute: 1h}
    call:
      method: POST
      path: /accounts/{params.from}/payments
      json: '{"reference": intent_id, "to": params.to, "cents": params.cents}'   # or form:
    readback:
      path: /payments?reference={intent_id}
      records: response.body.payments
      match: record.reference == intent_id                           # is this record ours?
      agrees: '[record.to, record.cents] == [params.to, params.cents]'
      more: response.body.next != null                               # more and next come together
      next: response.body.next                                       # stays on the same target
    status:                             # optional; over the call's reply and over records. No match: unknown
      succeeded: record.status == "settled"
      processing: record.status == "processing"
      failed: record.status == "declined"
    recovery: {dedupe: 23h, attempts: 3, give_up: 1h}                # also settle: 30s, fence: {...}

grants:
  pay-invoices:
    to: payer
    rights: [propose, execute]
    actions: [payment.*]
    resources: [account/ops]
    purposes: [invoices]                # omitted: any
    max_amount: {EUR: 1000000}
    budgets: [{unit: EUR, amount: 5000000, per: day}]
    # expires: 2030-01-01               # omitted: never
  approve-payments: {to: "group:finance", rights: [approve, resolve], actions: [payment.*], resources: ["*"]}
  audit: {to: auditor, rights: [inspect], actions: ["*"], resources: ["*"]}
  operate: {to: operator, rights: [administer, freeze]}
  oversee-all: {to: operator, rights: [inspect], actions: ["*"], resources: ["*"]}
