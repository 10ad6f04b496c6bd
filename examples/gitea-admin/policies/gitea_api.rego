package gitea_api

# A call needs a person's approval unless its action is listed here.
unattended := set()

allow := true

approvals contains {"group": "approvers", "count": 1} if not input.action in unattended

deny contains "they have access already" if {
	input.action == "gitea.repoAddCollaborator"
	input.facts.permission != "none"
}

deny contains "the branch is protected" if {
	input.action == "gitea.repoDeleteBranch"
	input.facts.branch.protected
}
