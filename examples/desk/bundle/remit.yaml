principals:
  clerk: {kind: agent}
  reader: {kind: agent}
  payer: {kind: agent}
  reviewer: {kind: human}

artefacts:
  letter:
    schema: {required: [text], properties: {text: {type: string}}}
  refund:
    schema:
      required: [payee, cents]
      properties: {payee: {type: string}, cents: {type: integer, minimum: 1}}
  verdict:
    schema:
      required: [justified]
      properties: {justified: {type: boolean, title: "Is the refund justified?"}}

topologies:
  refunds:
    opened_by: clerk
    output: reply
    tasks:
      letter: {by: clerk, makes: letter}
      read: {by: reader, makes: refund, needs: [letter]}
      check: {by: reviewer, makes: verdict, needs: [{task: letter, kind: aggregation}, read], gather: {partial: fail}}
      pay: {by: payer, effect: refund.pay, needs: [read, check], gather: {partial: fail}}
      reply: {by: clerk, makes: letter, needs: [pay]}
    effects:
      refund.pay: {propose: [payer], execute: [payer]}

targets:
  bank:
    http:
      url: ${BANK_URL}
      headers: {Authorization: "Bearer ${BANK_TOKEN}"}
      idempotency_header: Idempotency-Key

actions:
  refund.pay:
    description: Refund one order.
    summary: $"Refund {money.format(params.cents, "EUR")} to {params.payee}"
    target: bank
    policy: refunds
    params:
      required: [order, payee, cents]
      properties: {order: {type: string}, payee: {type: string}, cents: {type: integer, minimum: 1}}
    resource: '"account/refunds"'
    amount: params.cents
    unit: EUR
    once_per: params.order
    # The payer can pay only what the model read and a person agreed to.
    evidence:
      topology: refunds
      subject: params.order
      max_age: 72h
      slots:
        read: {agrees: '[artefact.payee, artefact.cents] == [params.payee, params.cents]'}
        check: {agrees: artefact.justified == true}
    call:
      method: POST
      path: /accounts/refunds/payments
      json: '{"reference": intent_id, "to": params.payee, "cents": params.cents}'
    # The bank's 422 says that this intent's key has been used, so money may have moved.
    replies: {unknown: response.status == 422}
    readback:
      path: /payments?reference={intent_id}
      records: response.body.payments
      match: record.reference == intent_id
      agrees: '[record.to, record.cents] == [params.payee, params.cents]'
    recovery: {dedupe: 23h, attempts: 3, give_up: 1h}

grants:
  pay-refunds: {to: payer, rights: [propose, execute], actions: [refund.pay], resources: [account/refunds]}
