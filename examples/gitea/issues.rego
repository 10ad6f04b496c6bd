package gitea.issues

# The grant is the only limit.
allow := true
