# Without this file and the topology's effects, the team has the same edges and can only draft.
targets:
  bank:
    timeout: 2s
    http:
      url: ${BANK_URL}
      headers: {Authorization: "Bearer ${BANK_TOKEN}"}
      idempotency_header: Idempotency-Key

actions:
  expense.pay:
    description: Repay one expense claim.
    fields: {payee: params.payee, claim: params.claim}
    summary: $"Repay {money.format(params.cents, "EUR")} to {params.payee} for {params.claim}"
    target: bank
    policy: expenses
    params:
      type: object
      required: [claim, payee, cents]
      properties: {claim: {type: string}, payee: {type: string}, cents: {type: integer, minimum: 1}}
    resource: $"account/expenses"
    amount: params.cents
    unit: EUR
    once_per: params.claim
    evidence:
      topology: reimbursement
      subject: params.claim     # must equal the run's subject
      max_age: 72h
      slots:                    # named after the tasks
        claim: {agrees: artefact.payee == params.payee}
        amount: {agrees: artefact.cents == params.cents}
        eligibility: {agrees: artefact.eligible == true}
    call:
      method: POST
      path: /accounts/expenses/payments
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
  propose-expenses:
    to: coordinator
    rights: [propose]
    actions: [expense.pay]
    resources: [account/expenses]
    max_amount: {EUR: 100000}
  pay-expenses:
    to: payroll
    rights: [execute]
    actions: [expense.pay]
    resources: [account/expenses]
    budgets: [{unit: EUR, amount: 2000000, per: day}]
  approve-expenses: {to: "group:finance", rights: [approve, resolve], actions: [expense.pay], resources: [account/expenses]}
