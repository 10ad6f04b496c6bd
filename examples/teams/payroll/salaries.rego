package salaries

allow if input.params.to in object.keys(data.staff)

approvals contains {"group": "payroll-approvers", "count": 1} if input.amount > data.staff[input.params.to]
