# What the root exposes to the team billing. Remit wrote this copy, and editing it changes nothing on the server.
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
    billing-admins:
        actions:
            - billing.*
        resources:
            - '*'
        rights:
            - administer
            - inspect
        teams:
            - billing
        to: group:billing-admins
    billing-audit:
        actions:
            - billing.*
        resources:
            - '*'
        rights:
            - inspect
        teams:
            - billing
        to: billing-auditor
    billing-on-call:
        actions:
            - billing.*
        resources:
            - '*'
        rights:
            - inspect
            - freeze
            - resolve
        teams:
            - billing
        to: billing-lead
    billing-plans:
        rights:
            - plan
        teams:
            - billing
        to: billing-ci
    oversee-all:
        actions:
            - '*'
        resources:
            - '*'
        rights:
            - inspect
        to: operator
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
    billing:
        addresses:
            - http://127.0.0.1:*
        limits:
            files: 500
            size: 2048KiB
        secrets:
            - BILLING_*
