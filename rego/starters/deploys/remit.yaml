# A coding agent deploys services. The target stands for your own deployment API: change its paths and fields to fit.

principals:
  release-agent: {kind: agent}
  engineer: {kind: human, groups: [on-call]}
  operator: {kind: human}

targets:
  deployer:
    timeout: 30s
    http:
      url: ${DEPLOYER_URL}
      headers: {Authorization: "Bearer ${DEPLOYER_TOKEN}"}

actions:
  service.deploy:
    description: Deploy one commit of a service.
    summary: $"Deploy {params.service} at {params.commit} to {params.environment}"
    fields: {service: params.service, commit: params.commit, environment: params.environment}
    target: deployer
    policy: deploys
    params:
      type: object
      required: [service, environment, commit]
      properties:
        service: {type: string, pattern: "^[a-z][a-z0-9-]{0,62}$"}
        environment: {type: string, enum: [staging, production]}
        commit: {type: string, pattern: "^[0-9a-f]{7,64}$"}
    resource: $"{params.environment}/{params.service}"
    deadlines: {approve: 2h, execute: 15m}
    call:
      method: POST
      path: /deployments
      json: '{"reference": intent_id, "service": params.service, "environment": params.environment, "commit": params.commit}'
    # With no recovery declared, Remit sends this at most once, and asks a person if it finds no record.
    readback:
      path: /deployments?reference={intent_id}
      records: response.body.deployments
      match: record.reference == intent_id
      agrees: '[record.service, record.environment, record.commit] == [params.service, params.environment, params.commit]'

grants:
  deploy:
    to: release-agent
    rights: [propose, execute]
    actions: [service.deploy]
    resources: [staging/*, production/*]
    # A third deploy of one service within an hour looks like a loop, so a person is asked.
    budgets: [{count: 2, rolling: 1h, each: resource, over: {group: on-call, count: 1}}]
  oversee: {to: "group:on-call", rights: [approve, resolve, inspect], actions: [service.deploy], resources: ["*"]}
  oversee-all: {to: operator, rights: [inspect], actions: ["*"], resources: ["*"]}
  operate: {to: operator, rights: [administer, freeze]}
