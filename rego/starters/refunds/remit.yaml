# A support agent refunds payments. It names only the payment: the amount and the payee are facts that
# Remit reads from the bank, so the agent cannot misstate them.

principals:
  support-agent: {kind: agent}
  lead: {kind: human, groups: [leads]}
  controller: {kind: human, groups: [finance]}
  operator: {kind: human}

targets:
  bank:
    timeout: 5s
    http:
      url: http://127.0.0.1:9090
      headers: {Authorization: "Bearer ${BANK_TOKEN}"}
      idempotency_header: Idempotency-Key

actions:
  payment.refund:
    description: Refund one payment in full.
    summary: $"Refund {money.format(facts.payment.cents, "EUR")} paid to {facts.payment.to}"
    fields: {payee: facts.payment.to}
    target: bank
    policy: refunds
    params:
      type: object
      required: [reference]
      properties:
        reference: {type: string, minLength: 1, maxLength: 64, description: The payment's reference.}
    facts:
      payment:
        path: /payments?reference={params.reference}
        value: response.body.payments[0]
    resource: $"account/{facts.payment.from}"
    amount: facts.payment.cents
    unit: EUR
    once_per: facts.payment.id
    call:
      method: POST
      path: /payments/{facts.payment.id}/refunds
      json: '{"reference": intent_id}'
    # The bank's 422 says that this intent's key has been used, so money may have moved.
    replies: {unknown: response.status == 422}
    readback:
      path: /refunds?reference={intent_id}
      records: response.body.refunds
      match: record.reference == intent_id
      agrees: record.payment == facts.payment.id and record.cents == facts.payment.cents
      more: response.body.next != null
      next: response.body.next
    # Declare only what your bank promises: here, that it keeps idempotency keys for a day.
    recovery: {dedupe: 23h}

grants:
  refund:
    to: support-agent
    rights: [propose, execute]
    actions: [payment.refund]
    resources: [account/ops]
    budgets: [{unit: EUR, amount: 200_000, per: day}]
  leads-approve: {to: "group:leads", rights: [approve], actions: [payment.refund], resources: ["*"]}
  finance-approves: {to: "group:finance", rights: [approve, resolve, inspect], actions: [payment.refund], resources: ["*"]}
  oversee-all: {to: operator, rights: [inspect], actions: ["*"], resources: ["*"]}
  operate: {to: operator, rights: [administer, freeze]}
