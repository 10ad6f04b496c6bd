# File paths, compared folder by folder. startswith(path, "scratch/") would let scratch/../prod/x through.
#
#	allow if paths.allows(["scratch", "/tmp/work"], input.params.path)
#	deny contains "that is a secret" if paths.blocks(["scratch/keys"], input.params.path)
#
# A path is in a folder if it is that folder or lies below it. Steps that are empty or "." do not count.
# Only the text is compared, so a symbolic link at the target can still lead elsewhere.
package lib.paths

import rego.v1

# Folders or a path that cannot be read allow nothing.
allows(folders, path) if {
	readable(folders, path)
	some folder in folders
	inside(folder, path)
}

# Folders or a path that cannot be read block everything.
blocks(folders, path) if not readable(folders, path)

# Case does not count here, since to some file systems PROD is prod.
blocks(folders, path) if {
	readable(folders, path)
	some folder in folders
	inside(lower(folder), lower(path))
}

# Nothing says whether a relative path is in an absolute folder, or the other way round.
blocks(folders, path) if {
	readable(folders, path)
	starts := {start(folder) | some folder in folders}
	count(starts) > 0
	not start(path) in starts
}

readable(folders, path) if {
	type_name(folders) in {"array", "set"}
	plain(path)
	every folder in folders {
		plain(folder)
		not contains(folder, "*")
	}
}

# A plain path has nothing that a target could turn into a step to somewhere else.
plain(path) if {
	is_string(path)
	path != ""
	not regex.match(`^[~\s]|[\\\x00-\x1f\x7f]|%[0-9A-Fa-f]{2}|;|::`, path)

	# This refuses "..", and also "prod." and "prod ", which are prod to Windows.
	every step in steps(path) {
		not regex.match(`[.\s]$`, step)
	}
}

inside(folder, path) if {
	start(folder) == start(path)
	array.slice(steps(path), 0, count(steps(folder))) == steps(folder)
}

steps(path) := [step | some step in split(path, "/"); not step in {"", "."}]

start(path) := "root" if {
	startswith(path, "/")
} else := "drive or scheme" if {
	regex.match(`^[A-Za-z][A-Za-z0-9+.-]*:/|^[A-Za-z]:`, path)
} else := "relative"
