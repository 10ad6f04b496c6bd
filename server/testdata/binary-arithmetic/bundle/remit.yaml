principals:
  agent: {kind: agent}
targets:
  shop: {timeout: 3s, http: {url: "http://127.0.0.1:17491"}}
grants:
  all: {to: agent, rights: [propose, execute, compensate], actions: ["*"], resources: ["*"]}
actions:
  # Its match holds only under the arithmetic that made the call.
  floored:
    target: shop
    policy: open
    resource: '"r"'
    params: {required: [price], properties: {price: {type: string}}}
    call: {method: POST, path: /pay, json: '{"ref": intent_id, "cents": floor(to_number(params.price) * 100)}'}
    readback:
      path: /pay
      records: response.body.payments
      match: record.ref == intent_id and record.cents == floor(to_number(params.price) * 100)
      agrees: "true"
    recovery: {settle: 1s, give_up: 20s}
    undo: {action: refund, params: '{"price": "1", "cents": floor(to_number(params.price) * 100)}'}
  # Its match holds only under exact arithmetic, and its business key has a formatting error.
  priced:
    target: shop
    policy: open
    resource: '"r"'
    params: {required: [price], properties: {price: {type: string}}}
    once_per: sprintf("%s of %s", [params.price, 7])
    call: {method: POST, path: /pay, json: '{"ref": intent_id, "value": params.price}'}
    readback:
      path: /pay
      records: response.body.payments
      match: record.ref == intent_id and to_number(record.value) * 100 == 499
      agrees: to_number(record.value) * 100 == 499
    recovery: {settle: 1s, give_up: 20s}
  refund:
    target: shop
    policy: open
    resource: '"r"'
    params: {required: [price, cents], properties: {price: {type: string}, cents: {type: integer}}}
    call: {method: POST, path: /refund, json: params}
