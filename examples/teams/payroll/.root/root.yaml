# What the root exposes to the team payroll. Remit wrote this copy, and editing it changes nothing on the server.
grants:
    approve-large:
        actions:
            - '*'
        resources:
            - '*'
        rights:
            - approve
        to: group:treasury
    audit:
        actions:
            - '*'
        resources:
            - '*'
        rights:
            - inspect
        to: auditor
    oversee-all:
        actions:
            - '*'
        resources:
            - '*'
        rights:
            - inspect
        to: operator
    payroll-admins:
        actions:
            - payroll.*
        resources:
            - '*'
        rights:
            - administer
            - inspect
        teams:
            - payroll
        to: group:payroll-admins
    payroll-audit:
        actions:
            - payroll.*
        resources:
            - '*'
        rights:
            - inspect
        teams:
            - payroll
        to: payroll-auditor
    payroll-on-call:
        actions:
            - payroll.*
        resources:
            - '*'
        rights:
            - inspect
            - freeze
            - resolve
        teams:
            - payroll
        to: payroll-lead
    payroll-plans:
        rights:
            - plan
        teams:
            - payroll
        to: payroll-ci
principals:
    auditor:
        kind: human
    billing-auditor:
        kind: human
    billing-ci:
        kind: service
    billing-deploy:
        groups:
            - billing-admins
        kind: service
    billing-lead:
        groups:
            - billing-admins
            - billing-approvers
        kind: human
    operator:
        kind: human
    payroll-auditor:
        kind: human
    payroll-ci:
        kind: service
    payroll-deploy:
        groups:
            - payroll-admins
        kind: service
    payroll-lead:
        groups:
            - payroll-admins
            - payroll-approvers
        kind: human
    treasurer:
        groups:
            - treasury
        kind: human
teams:
    payroll:
        addresses:
            - http://127.0.0.1:*
        limits:
            files: 500
            size: 2048KiB
        secrets:
            - PAYROLL_*
