principals:
  agent: {kind: agent}
  boss: {kind: human, groups: [finance]}
units: {gold: {decimals: 3}}
targets:
  web: {http: {url: "http://127.0.0.1:1", attempt_header: Attempt}}
grants:
  all: {to: agent, rights: [propose, execute], actions: ["*"], resources: ["*"]}
  approve: {to: "group:finance", rights: [approve], actions: ["*"], resources: ["*"]}
notify:
  chat: {target: web, path: /chat, json: '{"text": data.idioms.notice(event.data.summary)}'}
actions:
  mistaken: &usual
    target: web
    policy: mistakes
    params:
      required: [invoice, to, cents, currency, urgent, tags, lines, day]
      properties:
        invoice: {type: string}
        to: {type: string}
        cents: {type: integer}
        currency: {enum: [EUR, USD]}
        urgent: {type: boolean}
        day: {type: string}
        tags: {type: array, items: {type: string}}
        lines: {type: array, items: {type: object, required: [sku, cents], properties: {sku: {type: string}, cents: {type: integer}}}}
        memo: {type: string}
        address: {type: object, required: [city], properties: {city: {type: string}}}
    resource: data.idioms.resource_of(params.to)
    amount: params.cents
    unit: EUR
    once_per: [params.invoice, params.day]
    call: {method: POST, path: /pay, json: '{"ref": intent_id}'}
    status: {succeeded: record.phase == "done"}
    readback: &readback {path: /pay, records: response.body, match: record.ref == intent_id, agrees: "true"}
  idiomatic: &other {<<: *usual, policy: idioms}

  # A match that can be false for the intent's own record.
  m1: {<<: *other, readback: {<<: *readback, match: record.ref == intent_id and record.cents == params.cents}} # warns: this tests record.cents,
  m2: {<<: *other, readback: {<<: *readback, match: '[record.ref, record.to] == [intent_id, params.to]'}} # warns: this tests record.to,
  m3: {<<: *other, readback: {<<: *readback, match: record.ref == intent_id and not record.voided}} # warns: record.voided
  m4: {<<: *other, readback: {<<: *readback, match: record.ref == intent_id and record.made >= proposed_at}} # warns: record.made
  m5: {<<: *other, readback: {<<: *readback, match: record.phase == "done"}} # warns: move that test to agrees or status
  m6: {<<: *other, readback: {<<: *readback, match: record.invoice == params.invoice and record.value == params.cents}} # warns: record.value
  m7: {<<: *other, readback: {<<: *readback, match: record.invoice == params.invoice and record.booked}} # warns: record.booked
  m8: {<<: *other, readback: {<<: *readback, match: 'data.idioms.settled(record, intent_id)'}} # warns: this tests status,
  m9: {<<: *other, readback: {<<: *readback, match: '$"{record.ref}/{record.state}" == $"{intent_id}/ok"'}} # warns: record.state
  m10: {<<: *other, readback: {<<: *readback, match: 'record.ref == intent_id and object.get(record, "status", "") in {"paid", "sent"}'}} # warns: record.status
  m11: {<<: *other, readback: {<<: *readback, match: params.invoice == intent_id}} # warns: never looks at the record
  m12: {<<: *other, readback: {<<: *readback, match: '{"r": record.ref, "n": record.n} == {"n": params.cents, "r": intent_id}'}} # warns: this tests record.n,
  m13: {<<: *other, readback: {<<: *readback, path: "/pay?status=settled"}} # warns: asks only for records with a certain status
  m14: {<<: *other, readback: {<<: *readback, query: {amount: params.cents}}} # warns: with a certain amount
  m15: {<<: *other, readback: {<<: *readback, method: POST, json: {payment_state: '"paid"'}}} # warns: with a certain payment_state
  # One that only says whose it is.
  w0: {<<: *other, readback: {<<: *readback, path: "/pay?state=all&ref={intent_id}", query: {status: '"any"'}}}
  w1: {<<: *other, readback: {<<: *readback, match: record.invoice == params.invoice and record.payee == params.to}}
  w2: {<<: *other, readback: {<<: *readback, match: '[record.invoice, record.date] == [params.invoice, params.day]'}}
  w3: {<<: *other, readback: {<<: *readback, match: '"meta" in object.keys(record) and record.meta != null and record.meta.id == intent_id'}}
  w4: {<<: *other, readback: {<<: *readback, match: record.type == "payment" and record.ref == intent_id}}
  w5: {<<: *other, readback: {<<: *readback, match: record.ref == intent_id or record.invoice == params.invoice}}
  w6: {<<: *other, readback: {<<: *readback, match: 'count([tag | some tag in record.tags; tag == intent_id]) > 0'}}
  w7: {<<: *other, readback: {<<: *readback, match: record.merged}}
  w8: {<<: *other, readback: {<<: *readback, match: 'is_string(record.state) and contains(record.state, intent_id)'}}

  # An optional param that is needed.
  o1: {<<: *other, call: {method: POST, path: "/pay/{params.memo}/{intent_id}"}} # warns: call.path: params.memo is optional
  o2: {<<: *other, resource: params.address.city} # warns: resource: params.address is optional
  o3: {<<: *other, once_per: params.memo} # warns: once_per: params.memo
  o4: {<<: *other, amount: count(params.memo)} # warns: amount: params.memo
  o5: {<<: *other, readback: {<<: *readback, path: "/pay?memo={params.memo}"}} # warns: readback.path: params.memo
  o6: {<<: *other, readback: {<<: *readback, agrees: record.to == params.to and record.memo == params.memo}} # warns: readback.agrees: params.memo
  o7: {<<: *other, recovery: {fence: {path: "/fence/{intent_id}/{attempt}/{params.address.city}"}}} # warns: fence.path: params.address is
  o8: {<<: *other, undo: {action: idiomatic, params: '{"memo": params.memo}'}} # warns: undo.params: params.memo
  o9: {<<: *other, summary: 'object.get(params.address, "city", "")'} # warns: summary: params.address is
  # One that is not.
  p1: {<<: *other, summary: 'object.get(params, ["address", "city"], "")'}
  p2: {<<: *other, readback: {<<: *readback, agrees: 'not "memo" in object.keys(params) or record.memo == params.memo'}}
  p3: {<<: *other, readback: {<<: *readback, agrees: 'object.get(params, "memo", "") == "" or record.memo == params.memo'}}
  p4:
    target: web
    policy: open
    params: {oneOf: [{required: [id, a], properties: {id: {}, a: {}}}, {required: [id, b], properties: {id: {}, b: {}}}]}
    resource: params.id
    call: {method: POST, path: "/pay/{params.id}"}

  # Expressions are inspected as rules are.
  e1: {<<: *other, summary: 'sprintf("%d to %d", [params.cents, params.to])'} # warns: %d does not fit
  e2: {<<: *other, summary: 'money.decimal(params.cents, "EURO")'} # warns: not a currency
  e3: {<<: *other, replies: {refused: response.status == 400 and response.status == 409}} # warns: never hold together
  e4: {<<: *other, replies: {refused: response.status != 500 or response.status != 503}} # warns: refuse nothing
  e5: {<<: *other, readback: {<<: *readback, agrees: params.to == params.to}} # warns: compared with itself
  e6: {<<: *other, replies: {retry: response.status >= 500 and response.status < 504, refused: response.status == 400 or response.status == 409}}
  e7: {<<: *other, summary: '$"{money.decimal(params.cents, "gold")} {money.decimal(1, "eur")} {money.format(1, "widgets")}"'}
