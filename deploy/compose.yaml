# One replica and its Postgres on one host. docs/guides/containers.md has the steps.
name: remit

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: remit
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, remit]
      interval: 2s
      retries: 30

  remit:
    build: {context: .., dockerfile: deploy/Dockerfile}
    restart: unless-stopped
    depends_on:
      postgres: {condition: service_healthy}
    # The key file stays readable by its owner alone, so the container runs as that user.
    user: ${REMIT_USER:?set it in deploy/.env}
    command: [serve]
    environment:
      REMIT_DATABASE_URL: postgres://remit:${POSTGRES_PASSWORD}@postgres/remit
      REMIT_KEY_FILE: /run/secrets/remit.key
      REMIT_GRPC_ADDR: ":7400"
      REMIT_HTTP_ADDR: ":7401"
      REMIT_METRICS_ADDR: ":7402"
      REMIT_PUBLIC_URL: http://127.0.0.1:7401
      # Plain text is safe only because the ports below are published on loopback.
      REMIT_ALLOW_PLAINTEXT: "true"
      REMIT_ALLOW_ENV: BANK_TOKEN
      BANK_TOKEN: ${BANK_TOKEN:-}
    secrets: [remit.key]
    ports: ["127.0.0.1:7400:7400", "127.0.0.1:7401:7401", "127.0.0.1:7402:7402"]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s

secrets:
  remit.key: {file: ./secrets/remit.key}

volumes:
  postgres: {}
