principals:
  checkout: {kind: agent}
  approver-a: {kind: human, groups: [finance]}
  auditor: {kind: human}
  operator: {kind: human}

targets:
  shop:
    timeout: 2s
    http:
      url: ${BANK_URL}                  # the toy bank also keeps a shop's books
      headers: {Authorization: "Bearer ${BANK_TOKEN}"}
      attempt_header: Remit-Attempt

actions:
  shop.reserve:
    description: Set the goods of an order aside.
    summary: $"Reserve the goods for order {params.order}"
    fields: {order: params.order}
    target: shop
    policy: shop
    params:
      type: object
      required: [order]
      properties:
        order: {type: string}
    resource: $"order/{params.order}"
    once_per: params.order
    undo:
      action: shop.release
      params: '{"order": params.order}'
      releases: true                    # once released, the order can be reserved again
    call:
      method: POST
      path: /orders/{params.order}/reserve
      json: '{"reference": intent_id}'
    readback:
      path: /steps/reserve?reference={intent_id}
      records: response.body.steps
      match: record.reference == intent_id
      agrees: record.order == params.order
    inventory:
      path: /steps/reserve?since={since}&until={until}
      records: response.body.steps
      more: response.body.next != null
      next: response.body.next
      id: record.id
      intent: record.reference
      resource: $"order/{record.order}"
      once_per: record.order
    recovery:
      fence: {method: POST, path: /fences, json: '{"reference": intent_id, "attempt": attempt}'}

  shop.release:
    description: Put reserved goods back.
    summary: $"Release the goods for order {params.order}"
    fields: {order: params.order}
    target: shop
    policy: shop
    params:
      type: object
      required: [order]
      properties:
        order: {type: string}
    resource: $"order/{params.order}"
    once_per: params.order
    requires:                           # releases frees this key too, so only this stops a second one
      reserved: {action: shop.reserve, once_per: params.order}
    call:
      method: POST
      path: /orders/{params.order}/release
      json: '{"reference": intent_id}'
    readback:
      path: /steps/release?reference={intent_id}
      records: response.body.steps
      match: record.reference == intent_id
      agrees: record.order == params.order
    inventory:
      path: /steps/release?since={since}&until={until}
      records: response.body.steps
      more: response.body.next != null
      next: response.body.next
      id: record.id
      intent: record.reference
      resource: $"order/{record.order}"
      once_per: record.order
    recovery:
      fence: {method: POST, path: /fences, json: '{"reference": intent_id, "attempt": attempt}'}

  shop.charge:
    description: Charge the customer for an order.
    summary: $"Charge {money.format(params.cents, "EUR")} for order {params.order}"
    fields: {order: params.order}
    target: shop
    policy: shop
    params:
      type: object
      required: [order, cents]
      properties:
        order: {type: string}
        cents: {type: integer, minimum: 1}
    resource: $"order/{params.order}"
    amount: params.cents
    unit: EUR
    once_per: params.order
    undo:
      action: shop.refund
      params: '{"order": params.order, "cents": params.cents}'
      releases: true
    call:
      method: POST
      path: /orders/{params.order}/charge
      json: '{"reference": intent_id, "cents": params.cents}'
    readback:
      path: /steps/charge?reference={intent_id}
      records: response.body.steps
      match: record.reference == intent_id
      agrees: '[record.order, record.cents] == [params.order, params.cents]'
    inventory:
      path: /steps/charge?since={since}&until={until}
      records: response.body.steps
      more: response.body.next != null
      next: response.body.next
      id: record.id
      intent: record.reference
      resource: $"order/{record.order}"
      once_per: record.order
      amount: record.cents
    recovery:
      fence: {method: POST, path: /fences, json: '{"reference": intent_id, "attempt": attempt}'}

  shop.refund:
    description: Give a charge back.
    summary: $"Refund {money.format(params.cents, "EUR")} for order {params.order}"
    fields: {order: params.order}
    target: shop
    policy: shop
    params:
      type: object
      required: [order, cents]
      properties:
        order: {type: string}
        cents: {type: integer, minimum: 1}
    resource: $"order/{params.order}"
    amount: params.cents
    unit: EUR
    once_per: params.order
    requires:
      charged: {action: shop.charge, once_per: params.order}
    call:
      method: POST
      path: /orders/{params.order}/refund
      json: '{"reference": intent_id, "cents": params.cents}'
    readback:
      path: /steps/refund?reference={intent_id}
      records: response.body.steps
      match: record.reference == intent_id
      agrees: '[record.order, record.cents] == [params.order, params.cents]'
    inventory:
      path: /steps/refund?since={since}&until={until}
      records: response.body.steps
      more: response.body.next != null
      next: response.body.next
      id: record.id
      intent: record.reference
      resource: $"order/{record.order}"
      once_per: record.order
      amount: record.cents
    recovery:
      fence: {method: POST, path: /fences, json: '{"reference": intent_id, "attempt": attempt}'}

  shop.ship:
    description: Ship an order that has been paid for.
    summary: $"Ship order {params.order} to {params.to}"
    fields: {order: params.order}
    target: shop
    policy: shop
    params:
      type: object
      required: [order, to]
      properties:
        order: {type: string}
        to: {type: string}
    resource: $"order/{params.order}"
    once_per: params.order
    requires:                           # it has SUCCEEDED, and no undo of it has begun
      paid: {action: shop.charge, once_per: params.order}
    call:
      method: POST
      path: /orders/{params.order}/ship
      json: '{"reference": intent_id, "to": params.to}'
    readback:
      path: /steps/ship?reference={intent_id}
      records: response.body.steps
      match: record.reference == intent_id
      agrees: '[record.order, record.to] == [params.order, params.to]'
    inventory:
      path: /steps/ship?since={since}&until={until}
      records: response.body.steps
      more: response.body.next != null
      next: response.body.next
      id: record.id
      intent: record.reference
      resource: $"order/{record.order}"
      once_per: record.order
    recovery:
      fence: {method: POST, path: /fences, json: '{"reference": intent_id, "attempt": attempt}'}

grants:
  sell: {to: checkout, rights: [propose, execute, compensate], actions: [shop.*], resources: [order/*]}
  approve-orders: {to: "group:finance", rights: [approve, resolve], actions: [shop.*], resources: ["*"]}
  audit: {to: auditor, rights: [inspect], actions: ["*"], resources: ["*"]}
  operate: {to: operator, rights: [administer, freeze]}
  oversee-all: {to: operator, rights: [inspect], actions: ["*"], resources: ["*"]}
