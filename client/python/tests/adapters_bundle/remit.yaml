# payment.send has no once_per and sends no idempotency key, so only a tool's key stops a second payment.
principals:
  payer: {kind: agent}
  clerk: {kind: agent}
  approver: {kind: human, groups: [finance]}

targets:
  bank:
    timeout: 5s
    http:
      url: ${BANK_URL}

actions:
  payment.send:
    description: Pay one invoice.
    summary: $"Pay {params.cents} cents for invoice {params.invoice}"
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
        rate: {type: number}
        memo: {type: [string, "null"]}
        # These clash with the frameworks' own arguments, or are not allowed by models' APIs.
        config: {type: string}
        self: {type: string}
        runtime: {type: string}
        run_manager: {type: string}
        callbacks: {type: string}
        ctx: {type: string}
        $filter: {type: string}
    resource: $"account/{params.from}"
    undo:
      action: payment.refund
      params: '{"payment": result.id}'
    call:
      method: POST
      path: /accounts/{params.from}/payments
      json: '{"reference": intent_id, "invoice": params.invoice, "to": params.to, "cents": params.cents}'

  payment.refund:
    target: bank
    policy: payments
    params:
      type: object
      required: [payment]
      properties:
        payment: {type: string}
    resource: $"payment/{params.payment}"
    call:
      method: POST
      path: /payments/{params.payment}/refunds
      json: '{"reference": intent_id}'

  # The bank has no such path, so it fails.
  payment.misroute:
    target: bank
    policy: payments
    params: {type: object}
    resource: '"nowhere"'
    call: {method: POST, path: /nowhere, json: "{}"}
    replies: {refused: response.status == 404}

  order.reserve:
    target: bank
    policy: payments
    params:
      type: object
      required: [order]
      properties:
        order: {type: string}
        remit_note: {type: string}
        remit_again: {type: string}
    resource: $"order/{params.order}"
    once_per: params.order
    call:
      method: POST
      path: /orders/{params.order}/reserve
      json: '{"reference": intent_id}'

  account.read:
    target: bank
    policy: payments
    read_only: true
    params:
      type: object
      required: [account]
      properties:
        account: {type: string}
        cents: {type: integer} # only to make the policy ask for approval
    resource: $"account/{params.account}"
    call: {method: GET, path: "/accounts/{params.account}"}

grants:
  pay: {to: payer, rights: [propose, execute, compensate], actions: ["*"], resources: ["*"]}
  prepare: {to: clerk, rights: [propose], actions: [payment.send], resources: ["*"]}
  approve: {to: "group:finance", rights: [approve], actions: ["*"], resources: ["*"]}
