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
      headers:
        Authorization: "Bearer ${STRIPE_KEY}"
        Stripe-Version: 2026-08-26.preview   # the first that shows approval requests
      idempotency_header: Idempotency-Key

actions:
  refund.create:
    description: Refund part or all of a charge, once for each ticket. The amount is in the smallest unit of the charge's currency.
    summary: $"Refund {money.format(params.amount, upper(facts.charge.currency))} on {params.charge}, for ticket {params.ticket}"
    fields: {charge: params.charge, ticket: params.ticket}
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
      # This 403 is no refusal: Stripe makes the refund by itself once a reviewer agrees.
      processing: object.get(response, ["body", "error", "code"], "") == "approval_required"
    # Stripe has named the approval request in both of these ways. A pending refund names none, and is read back.
    poll: $"/v2/core/approval_requests/{object.get(response.body.error, "approval_request_id", object.get(response.body.error, ["approval_request", "id"], ""))}"
    # A record is a refund, or the approval request that holds one back.
    status:
      succeeded: record.status == "succeeded"
      processing: record.status in {"pending", "requires_action", "requires_review", "approved"}
      # Work that met an error of Stripe's own may still be completed.
      failed: >-
        record.status in {"canceled", "rejected", "expired"} or
        (record.status == "failed" and record.object == "refund") or
        object.get(record, ["status_details", "failed", "error_type"], "") in {"invalid_request_error", "card_error"}
    # An approval request succeeds when its refund is made, and that refund may still be pending.
    confirm: true
    # Refunds cannot be searched, so this lists the charge's. A list is up to date at once.
    readback:
      path: /v1/refunds?charge={params.charge}&limit=100
      records: response.body.data
      match: object.get(record, ["metadata", "remit_intent"], "") == intent_id
      agrees: '[record.charge, record.amount, record.metadata.ticket] == [params.charge, params.amount, params.ticket]'
      more: response.body.has_more
      next: $"?charge={params.charge}&limit=100&starting_after={array.reverse(response.body.data)[0].id}"
    inventory:
      path: /v1/refunds?limit=100
      query:
        created: {gte: floor(time.parse_rfc3339_ns(since) / 1000000000), lte: floor(time.parse_rfc3339_ns(until) / 1000000000)}
      records: response.body.data
      more: response.body.has_more
      next: $"?limit=100&created[gte]={floor(time.parse_rfc3339_ns(since) / 1000000000)}&created[lte]={floor(time.parse_rfc3339_ns(until) / 1000000000)}&starting_after={array.reverse(response.body.data)[0].id}"
      id: record.id
      intent: object.get(record, ["metadata", "remit_intent"], null)
      amount: record.amount
      unit_from: upper(record.currency)
      resource: $"charge/{record.charge}"
      once_per: '[object.get(record, ["metadata", "ticket"], ""), record.charge]'
    # No dedupe: Stripe does not promise that a repeated key opens no second approval request. The README says when to add it.
    # Never add settle: work that got a 500, or that waits for a reviewer, may be completed at any later time.
    recovery: {attempts: 5, give_up: 1h, give_up_processing: 720h}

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
  oversee-all: {to: operator, rights: [inspect], actions: ["*"], resources: ["*"]}
  operate: {to: operator, rights: [administer, freeze]}
