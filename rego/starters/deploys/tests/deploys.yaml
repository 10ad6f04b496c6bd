scenarios:
  production needs a person outside the window:
    at: 2026-01-05T15:30:00+01:00
    steps:
      - {as: release-agent, execute: service.deploy, params: &web {service: web, environment: production, commit: abc1234}, expect: SUCCEEDED}
      - wait: 30m
      - {as: release-agent, execute: service.deploy, params: *web, name: late, expect: AWAITING_APPROVAL}
      - wait: 2h
      - {get: late, expect: EXPIRED}

  a loop of deploys is stopped:
    steps:
      - {as: release-agent, execute: service.deploy, params: &mail {service: worker-mail, environment: staging, commit: abc1234}, expect: SUCCEEDED}
      - {as: release-agent, execute: service.deploy, params: *mail, expect: SUCCEEDED}
      - {as: release-agent, execute: service.deploy, params: *mail, name: third, expect: AWAITING_APPROVAL}
      - {as: engineer, reject: third, expect: REJECTED}

  only listed services are deployed:
    steps:
      - as: release-agent
        execute: service.deploy
        params: {service: billing, environment: staging, commit: abc1234}
        expect: {state: DENIED, reason: POLICY_NOT_ALLOWED}
