principals:
  support: {kind: agent}
  lead: {kind: human, groups: [support-leads]}
  auditor: {kind: human}
  operator: {kind: human}

targets:
  shop:
    postgres:
      url: ${SHOP_URL}

# A Postgres target needs no readback or recovery: its marker table serves as both readback and fence.
actions:
  credit.add:
    description: Add store credit for one ticket. A customer's credit never goes above EUR 500.00.
    summary: $"Add {money.format(params.cents, "EUR")} to the credit of {params.customer}"
    target: shop
    policy: shop.credit
    params:
      type: object
      required: [ticket, customer, cents]
      properties:
        ticket: {type: string, minLength: 1}
        customer: {type: string, minLength: 1}
        cents: {type: integer, minimum: 1}
    resource: $"customer/{params.customer}"
    amount: params.cents
    unit: EUR
    once_per: params.ticket
    call:
      # The ceiling is in the statement, where it holds against other writers too.
      sql: UPDATE customers SET credit_cents = credit_cents + $2 WHERE id = $1 AND credit_cents + $2 <= 50000 RETURNING credit_cents
      args: '[params.customer, params.cents]'
      rows: {min: 1, max: 1}

  orders.hold:
    description: Put all of a customer's open orders on hold, if there are at most 20.
    summary: $"Hold the open orders of {params.customer}"
    target: shop
    policy: shop.orders
    params:
      type: object
      required: [customer]
      properties:
        customer: {type: string, minLength: 1}
    resource: $"customer/{params.customer}"
    call:
      sql: UPDATE orders SET state = 'held' WHERE customer = $1 AND state = 'open' RETURNING id
      args: '[params.customer]'
      rows: {min: 1, max: 20}

grants:
  give-credit:
    to: support
    rights: [propose, execute]
    actions: [credit.add]
    resources: [customer/*]
    budgets: [{unit: EUR, amount: 100000, per: day}]
  hold-orders:
    to: support
    rights: [propose, execute]
    actions: [orders.hold]
    resources: [customer/*]
    budgets: [{count: 50, per: hour}]
  approve: {to: "group:support-leads", rights: [approve, resolve], actions: ["*"], resources: ["*"]}
  audit: {to: auditor, rights: [inspect], actions: ["*"], resources: ["*"]}
  oversee-all: {to: operator, rights: [inspect], actions: ["*"], resources: ["*"]}
  operate: {to: operator, rights: [administer, freeze]}
