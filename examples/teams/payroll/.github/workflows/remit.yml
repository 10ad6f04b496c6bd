# Set the variables REMIT_ADDR and REMIT_VERSION, and two secrets:
#   REMIT_PLAN_TOKEN, for the repository: a token of payroll-ci, which may only plan.
#   REMIT_APPLY_TOKEN, only for the environment "remit": a token of payroll-deploy.
# Limit that environment to the branch main, or any branch's workflow could read its secret.
name: remit

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

env:
  REMIT_ADDR: ${{ vars.REMIT_ADDR }}
  REMIT_VERSION: ${{ vars.REMIT_VERSION }}

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/setup-go@v5
        with: {go-version: stable, cache: false}
      - run: go install "github.com/remit/remit/cmd/remit@$REMIT_VERSION"
      - run: remit check . --team payroll --strict
      - run: remit test . --team payroll

  plan:
    needs: test
    # A pull request from a fork gets no secrets.
    if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/setup-go@v5
        with: {go-version: stable, cache: false}
      - run: go install "github.com/remit/remit/cmd/remit@$REMIT_VERSION"
      - run: remit plan . --team payroll --since 30d --markdown > "$RUNNER_TEMP/plan.md"
        env:
          REMIT_TOKEN: ${{ secrets.REMIT_PLAN_TOKEN }}
      - run: gh pr comment "$PULL_REQUEST" --body-file "$RUNNER_TEMP/plan.md" --edit-last --create-if-none
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}

  apply:
    needs: test
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    environment: remit
    concurrency: remit-apply
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/setup-go@v5
        with: {go-version: stable, cache: false}
      - run: go install "github.com/remit/remit/cmd/remit@$REMIT_VERSION"
      - run: remit apply . --team payroll --note "commit $GITHUB_SHA"
        env:
          REMIT_TOKEN: ${{ secrets.REMIT_APPLY_TOKEN }}
