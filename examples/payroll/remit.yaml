principals:
  payroll: {kind: agent}
  controller: {kind: human, groups: [finance]}
  auditor: {kind: human}
  operator: {kind: human}

targets:
  bank:
    timeout: 10s
    http:
      url: ${BANK_URL}
      headers: {Authorization: "Bearer ${BANK_TOKEN}"}
      attempt_header: Remit-Attempt

actions:
  salary.pay:
    description: Pay one employee for one month.
    summary: $"Pay {money.format(params.cents, "EUR")} to employee {params.employee} for {params.month}"
    fields: {employee: params.employee, account: params.account}
    target: bank
    policy: payroll
    params:                             # `remit batch` types each CSV column by this schema
      type: object
      required: [employee, month, account, cents]
      properties:
        employee: {type: string}        # a string, so 0042 keeps its zeros
        month: {type: string, pattern: '^\d{4}-\d\d$'}
        account: {type: string}
        cents: {type: integer, minimum: 1}
    resource: '"account/payroll"'
    amount: params.cents
    unit: EUR
    once_per: $"{params.month}/{params.employee}"   # nobody is paid twice for a month, in any batch
    call:
      method: POST
      path: /accounts/payroll/payments
      json: '{"reference": intent_id, "to": params.account, "cents": params.cents}'
    readback:
      path: /payments?reference={intent_id}
      records: response.body.payments
      match: record.reference == intent_id
      agrees: '[record.to, record.cents] == [params.account, params.cents]'
    status:
      succeeded: record.status == "settled"
      processing: record.status == "processing"
      failed: record.status == "declined"
    recovery:
      fence: {method: POST, path: /fences, json: '{"reference": intent_id, "attempt": attempt}'}

grants:
  pay-salaries:
    to: payroll
    rights: [propose, execute]
    actions: [salary.pay]
    resources: [account/payroll]
    budgets: [{unit: EUR, amount: 10_000_000, per: month}]
  approve-salaries: {to: "group:finance", rights: [approve, resolve], actions: [salary.pay], resources: ["*"]}
  audit: {to: auditor, rights: [inspect], actions: ["*"], resources: ["*"]}
  operate: {to: operator, rights: [administer, freeze]}
  oversee-all: {to: operator, rights: [inspect], actions: ["*"], resources: ["*"]}
