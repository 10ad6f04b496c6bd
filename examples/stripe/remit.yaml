principals:
  support: {kind: agent}
  lead: {kind: human, groups: [support-leads]}
  auditor: {kind: human}
  operator: {kind: human}

targets:
  stripe:
    timeout: 30s
    http:
      url: https://api.stripe.com
      headers: {Authorization: "Bearer ${STRIPE_KEY}"}
      idempotency_header: Idempotency-Key

actions:
  refund.create:
    description: Refund part or all of a charge, once for each ticket. The amount is in the smallest unit of the charge's currency.
    summary: $"Refund {money.format(params.amount, upper(facts.charge.currency))} on {params.charge}, for ticket {params.ticket}"
    target: stripe
    policy: refunds
    params:
      type: object
      required: [ticket, charge, amount]
      properties:
        ticket: {type: string, minLength: 1, maxLength: 200}
        charge: {type: string, pattern: "^(ch|py)_[A-Za-z0-9]+$"}
        amount: {type: integer, minimum: 1}
    # Stripe says what is left and in which currency, at the proposal and again before each attempt.
    facts:
      charge:
        path: /v1/charges/{params.charge}
        value: '{"currency": response.body.currency, "left": response.body.amount_captured - response.body.amount_refunded}'
    resource: $"charge/{params.charge}"
    amount: params.amount
    unit_from: upper(facts.charge.currency)
    once_per: '[params.ticket, params.charge]'
    call:
      method: POST
      path: /v1/refunds
      form: '{"charge": params.charge, "amount": params.amount, "metadata": {"remit_intent": intent_id, "ticket": params.ticket}}'
    replies:
      # This 400 says that the key has been used, so a refund may exist.
      unknown: object.get(response, ["body", "error", "type"], "") == "idempotency_error"
    status:
      succeeded: record.status == "succeeded"
      processing: record.status in {"pending", "requires_action"}
      failed: record.status in {"failed", "canceled"}
    # Refunds cannot be searched, so this lists the charge's. A list is up to date at once.
    readback:
      path: /v1/refunds?charge={params.charge}&limit=100
      records: response.body.data
      match: object.get(record, ["metadata", "remit_intent"], "") == intent_id
      agrees: '[record.charge, record.amount, record.metadata.ticket] == [params.charge, params.amount, params.ticket]'
      more: response.body.has_more
      next: $"?charge={params.charge}&limit=100&starting_after={array.reverse(response.body.data)[0].id}"
    # Stripe keeps a key for at least 24 hours. Never add settle: work that got a 500 may be completed at any later time.
    recovery: {dedupe: 23h, attempts: 5, give_up: 1h, give_up_processing: 720h}

grants:
  refund:
    to: support
    rights: [propose, execute]
    actions: [refund.create]
    resources: [charge/*]
    max_amount: {USD: 100000, EUR: 100000}
    budgets:
      - {unit: USD, amount: 500000, per: day}
      - {unit: EUR, amount: 500000, per: day}
  approve-refunds: {to: "group:support-leads", rights: [approve, resolve], actions: [refund.create], resources: ["*"]}
  audit: {to: auditor, rights: [inspect], actions: ["*"], resources: ["*"]}
  operate: {to: operator, rights: [administer, freeze]}
