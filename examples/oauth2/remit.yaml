principals:
  buyer: {kind: agent}
  manager: {kind: human, groups: [purchasing]}
  operator: {kind: human}

targets:
  supplier:
    timeout: 30s
    http:
      url: ${SUPPLIER_URL}
      auth:
        oauth2:
          token_url: ${ISSUER_URL}/token
          client_id: ${SUPPLIER_CLIENT_ID}
          client_secret: ${SUPPLIER_CLIENT_SECRET}
          scopes: [orders]

actions:
  order.place:
    description: Order an item from the supplier.
    summary: $"Order {params.quantity} of {params.item}"
    target: supplier
    policy: orders
    params:
      type: object
      required: [item, quantity]
      properties:
        item: {type: string, pattern: "^[a-z0-9-]{1,64}$"}
        quantity: {type: integer, minimum: 1}
    resource: $"item/{params.item}"
    call:
      method: POST
      path: /orders
      json: {reference: intent_id, item: params.item, quantity: params.quantity}
    readback:
      path: /orders?reference={intent_id}
      records: response.body
      match: record.reference == intent_id
      agrees: record.item == params.item and record.quantity == params.quantity

grants:
  buy:
    to: buyer
    rights: [propose, execute]
    actions: [order.place]
    resources: [item/*]
    budgets: [{count: 100, per: day}]
  oversee: {to: "group:purchasing", rights: [approve, resolve, inspect], actions: ["*"], resources: ["*"]}
  oversee-all: {to: operator, rights: [inspect], actions: ["*"], resources: ["*"]}
  operate: {to: operator, rights: [administer, freeze]}
