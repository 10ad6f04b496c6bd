# The order of the demo's scene, in short. examples/order has a readback for every step, and a prerequisite.
principals:
  checkout: {kind: agent}

actions:
  shop.reserve:
    target: bank
    policy: shop
    params: {required: [order], properties: {order: {type: string}}}
    resource: $"order/{params.order}"
    once_per: params.order
    undo: {action: shop.release, params: '{"order": params.order}'}
    call: {method: POST, path: "/orders/{params.order}/reserve", json: '{"reference": intent_id}'}

  shop.release:
    target: bank
    policy: shop
    params: {required: [order], properties: {order: {type: string}}}
    resource: $"order/{params.order}"
    once_per: params.order
    call: {method: POST, path: "/orders/{params.order}/release", json: '{"reference": intent_id}'}

  shop.charge:
    target: bank
    policy: shop
    params: {required: [order, cents], properties: {order: {type: string}, cents: {type: integer, minimum: 1}}}
    resource: $"order/{params.order}"
    amount: params.cents
    unit: EUR
    once_per: params.order
    undo: {action: shop.refund, params: '{"order": params.order, "cents": params.cents}'}
    call: {method: POST, path: "/orders/{params.order}/charge", json: '{"reference": intent_id, "cents": params.cents}'}
    readback:
      path: /steps/charge?reference={intent_id}
      records: response.body.steps
      match: record.reference == intent_id
      agrees: '[record.order, record.cents] == [params.order, params.cents]'

  shop.refund:
    target: bank
    policy: shop
    params: {required: [order, cents], properties: {order: {type: string}, cents: {type: integer, minimum: 1}}}
    resource: $"order/{params.order}"
    amount: params.cents
    unit: EUR
    once_per: params.order
    call: {method: POST, path: "/orders/{params.order}/refund", json: '{"reference": intent_id, "cents": params.cents}'}

  shop.ship:
    target: bank
    policy: shop
    params: {required: [order, to], properties: {order: {type: string}, to: {type: string}}}
    resource: $"order/{params.order}"
    once_per: params.order
    call: {method: POST, path: "/orders/{params.order}/ship", json: '{"reference": intent_id, "to": params.to}'}

grants:
  sell: {to: checkout, rights: [propose, execute, compensate], actions: [shop.*], resources: [order/*]}
