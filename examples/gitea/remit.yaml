principals:
  coder: {kind: agent}
  maintainer: {kind: human, groups: [maintainers]}
  auditor: {kind: human}
  operator: {kind: human}

targets:
  gitea:
    timeout: 60s
    http:
      url: ${GITEA_URL}/api/v1
      headers: {Authorization: "token ${GITEA_TOKEN}"}

# Gitea has no idempotency keys, so neither action declares dedupe. A request that may have arrived is never sent again.
actions:
  issue.open:
    description: Open an issue, once for each topic in a repository.
    summary: '$"Open an issue in {params.owner}/{params.repo}: {params.title}"'
    target: gitea
    policy: gitea.issues
    params:
      type: object
      required: [owner, repo, topic, title, body]
      properties:
        owner: {type: string, pattern: "^[A-Za-z0-9_.-]+$"}
        repo: {type: string, pattern: "^[A-Za-z0-9_.-]+$"}
        topic: {type: string, minLength: 1, description: "A stable name for the matter, such as an alert's id."}
        title: {type: string, minLength: 1, maxLength: 200}
        body: {type: string, maxLength: 20000}
    # Who Remit is to Gitea, and a time by Gitea's own clock that is before the issue. They narrow the readback.
    facts:
      self:
        path: /user
        value: '{"login": response.body.login, "since": time.format(time.parse_ns("RFC1123", response.headers.date) - time.parse_duration_ns("10m"))}'
    resource: lower($"repo/{params.owner}/{params.repo}")   # Gitea ignores case in names
    once_per: '[lower(params.owner), lower(params.repo), params.topic]'
    call:
      method: POST
      path: /repos/{params.owner}/{params.repo}/issues
      json: '{"title": params.title, "body": $"{params.body}\n\n<!-- remit {intent_id} -->"}'
    readback:
      path: /repos/{params.owner}/{params.repo}/issues?state=all&type=issues&limit=50&created_by={facts.self.login}&since={facts.self.since}
      records: response.body
      match: endswith(record.body, $"<!-- remit {intent_id} -->")
      agrees: '[trim_space(record.title), contains(record.body, trim_space(params.body))] == [trim_space(params.title), true]'
      more: '"next" in object.keys(response.links)'
      next: response.links.next

  pull.merge:
    description: Merge a pull request, if its head is still the given commit.
    summary: '$"Merge {params.owner}/{params.repo}#{params.number} at {params.head} into {facts.pull.base}: {facts.pull.title}"'
    target: gitea
    policy: gitea.pulls
    params:
      type: object
      required: [owner, repo, number, head]
      properties:
        owner: {type: string, pattern: "^[A-Za-z0-9_.-]+$"}
        repo: {type: string, pattern: "^[A-Za-z0-9_.-]+$"}
        number: {type: integer, minimum: 1}
        head: {type: string, pattern: "^([0-9a-f]{40}|[0-9a-f]{64})$"}
    facts:
      self: {path: /user, value: response.body.login}
      pull:
        path: /repos/{params.owner}/{params.repo}/pulls/{params.number}
        value: '{"state": response.body.state, "head": response.body.head.sha, "base": response.body.base.ref, "title": response.body.title}'
    # With the base branch in the resource, a pull request that is pointed elsewhere after its approval is denied.
    resource: $"repo/{lower(params.owner)}/{lower(params.repo)}/branch/{facts.pull.base}"
    once_per: '[lower(params.owner), lower(params.repo), params.number]'
    call:
      method: POST
      path: /repos/{params.owner}/{params.repo}/pulls/{params.number}/merge
      json: '{"Do": "merge", "head_commit_id": params.head, "MergeMessageField": $"Remit-Intent: {intent_id}"}'
    # Gitea uses 405 and 409 both for "later" and for "no". Any other 409 stays unknown.
    replies:
      retry: '[response.status, object.get(response, ["body", "message"], "")] in {[405, "Please try again later"], [409, "merge push out of date"]}'
      refused: '[response.status, object.get(response, ["body", "message"], "")] == [409, "head out of date"]'
    readback:
      path: /repos/{params.owner}/{params.repo}/pulls/{params.number}
      records: '[response.body]'
      match: record.merged
      agrees: '[record.merged_by.login, record.head.sha] == [facts.self, params.head]'
    confirm: true   # the reply is empty; the record names the merge commit
    recovery: {attempts: 7}

grants:
  open-issues:
    to: coder
    rights: [propose, execute]
    actions: [issue.open]
    resources: [repo/*]
    budgets: [{count: 20, per: hour}]
  merge-pulls:
    to: coder
    rights: [propose, execute]
    actions: [pull.merge]
    resources: [repo/*]
    budgets: [{count: 20, per: day}]
  approve: {to: "group:maintainers", rights: [approve, resolve], actions: ["*"], resources: ["*"]}
  audit: {to: auditor, rights: [inspect], actions: ["*"], resources: ["*"]}
  oversee-all: {to: operator, rights: [inspect], actions: ["*"], resources: ["*"]}
  operate: {to: operator, rights: [administer, freeze]}
