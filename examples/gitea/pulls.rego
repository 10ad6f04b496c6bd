package gitea.pulls

allow := true

deny contains "the pull request is not open" if input.facts.pull.state != "open"

deny contains $"the pull request's head is now {input.facts.pull.head}" if input.facts.pull.head != input.params.head

approvals contains {"group": "maintainers", "count": 1}
