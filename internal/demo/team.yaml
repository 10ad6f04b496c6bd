principals:
  intake: {kind: service}
  calculator: {kind: service}
  coordinator: {kind: agent}

artefacts:
  claim: {schema: {required: [payee], properties: {payee: {type: string}}}}
  total: {schema: {required: [cents], properties: {cents: {type: integer}}}}

topologies:
  expenses:
    opened_by: intake
    output: settle
    tasks:
      claim: {by: intake, makes: claim}
      amount: {by: calculator, makes: total, needs: [claim]}
      settle: {by: coordinator, makes: total, needs: [claim, amount], gather: {partial: fail}}
    effects:
      expense.pay: {propose: [coordinator], execute: [coordinator]}

actions:
  expense.pay:
    summary: $"Repay {money.format(params.cents, "EUR")} to {params.to} for {params.claim}"
    fields: {payee: params.to, claim: params.claim}
    target: bank
    policy: payments
    params:
      required: [claim, to, cents]
      properties: {claim: {type: string}, to: {type: string}, cents: {type: integer, minimum: 1}}
    resource: $"account/expenses"
    amount: params.cents
    unit: EUR
    once_per: params.claim
    evidence:
      topology: expenses
      subject: params.claim
      max_age: 72h
      slots:
        claim: {agrees: artefact.payee == params.to}
        amount: {agrees: artefact.cents == params.cents}
    call:
      method: POST
      path: /accounts/expenses/payments
      json: '{"reference": intent_id, "to": params.to, "cents": params.cents}'
    readback:
      path: /payments?reference={intent_id}
      records: response.body.payments
      match: record.reference == intent_id

grants:
  pay-expenses: {to: coordinator, rights: [propose, execute], actions: [expense.pay], resources: [account/expenses]}
