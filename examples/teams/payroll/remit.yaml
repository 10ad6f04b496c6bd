# Whatever this team declares begins with "payroll.".
principals:
  payroll.agent: {kind: agent}

targets:
  payroll.bank:
    http:
      url: ${PAYROLL_BANK_URL}
      headers: {Authorization: "Bearer ${PAYROLL_BANK_TOKEN}"}
      idempotency_header: Idempotency-Key

actions:
  payroll.pay:
    description: Pay one month's salary.
    summary: $"Pay {money.format(params.cents, "EUR")} to {params.to}"
    target: payroll.bank
    policy: salaries
    params:
      required: [month, to, cents]
      properties:
        month: {type: string}
        to: {type: string}
        cents: {type: integer, minimum: 1}
    resource: '"account/payroll"'
    amount: params.cents
    unit: EUR
    once_per: '$"{params.month}/{params.to}"'
    call:
      method: POST
      path: /accounts/payroll/payments
      json: '{"reference": intent_id, "to": params.to, "cents": params.cents}'
    readback:
      path: /payments?reference={intent_id}
      records: response.body.payments
      match: record.reference == intent_id
      agrees: '[record.to, record.cents] == [params.to, params.cents]'

grants:
  payroll.salaries:
    to: payroll.agent
    rights: [propose, execute]
    actions: [payroll.pay]
    resources: [account/payroll]
    budgets: [{unit: EUR, amount: 5000000, per: month}]
  payroll.approvals: {to: "group:payroll-approvers", rights: [approve], actions: ["*"], resources: ["*"]}
