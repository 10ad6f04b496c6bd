# The resources of a tool's call, for grants to narrow. Every call has some, whatever its params hold.
#
#	resource: 'data.lib.resources.of(params, {"source": "path", "files.path": "path", "pageId": "page_id"})'
#
#	/srv/files/a.txt, C:/files/a.txt   an absolute path
#	relative, relative/notes/a.txt     ".", and another relative path
#	page_id/42, repo/acme/shop         an id, after its kind
#	default/path, default/page_id      a field that was left out, so that the server chooses
#	unclear/path, unclear/page_id      a value that could lead anywhere, such as "a/../b" or "~/a"
#
# A field of the kind "name" lies within a path beside it. It adds unclear/path if it could leave that folder.
# A kind that ends in ? counts only in a call that gives the field.
# Only the text is read, so a symbolic link at the server can still lead elsewhere.
package lib.resources

import data.lib.paths
import rego.v1

of(params, kinds) := listed([[trim_suffix(kind, "?"), value] |
	some field, kind in kinds
	some value in values(params, field)
	counts(kind, value)
])

counts(kind, _) if not endswith(kind, "?")

counts(_, value) if value != null

repository(params, owner, name) := listed([["repo", joined(values(params, owner), values(params, name))]])

joined(owners, names) := concat("/", [owners[0], names[0]]) if {
	count(owners) == 1
	count(names) == 1
	clear_id(owners[0])
	clear_id(names[0])
} else := null if {
	owners == [null]
	names == [null]
} else := false

listed(found) := ["default/id"] if {
	count(found) == 0
} else := fitted({resource |
	some [kind, value] in found
	resource := named(kind, value)
}) if {
	count(found) <= 1000
} else := ["unclear/many"]

# An intent has at most 100 resources. Only a grant for all of a folder matches FOLDER/*.
fitted(resources) := sort(resources) if {
	count(resources) <= 100
} else := sort(folders) if {
	folders := {regex.replace(resource, `/[^/]*$`, "/*") | some resource in resources}
	count(folders) <= 100
} else := ["unclear/many"]

# A field is "name" or "outer.name". A list stands for its items.
values(params, field) := [value |
	some outer in entries(params, steps[0])
	some value in entries(outer, steps[1])
] if {
	steps := split(field, ".")
	count(steps) == 2
} else := entries(params, field)

# Some servers read PATH as path, so a key that differs only in case counts too.
entries(fields, name) := array.concat(items(object.get(fields, name, null)), [item |
	some key, value in fields
	key != name
	upper(lower(key)) == upper(name)
	some item in items(value)
]) if {
	is_object(fields)
} else := [null] if {
	fields == null
} else := [false]

items(value) := [value] if {
	not is_array(value)
} else := [null] if {
	count(value) == 0
} else := value

named(kind, value) := "unclear/path" if {
	kind == "name"
	is_string(value)
	regex.match(`^([/\\~]|[A-Za-z]:[/\\])|(^|[/\\{,])\.\.($|[/\\},])|(?i)%(2e|2f|5c)`, value)
}

named(kind, value) := concat("/", ["default", kind]) if {
	kind != "name"
	value == null
} else := resource if {
	kind == "path"
	resource := path_resource(value)
} else := concat("/", [kind, id_text(value)]) if {
	not kind in {"name", "path"}
	clear_id(id_text(value))
} else := concat("/", ["unclear", kind]) if {
	kind != "name"
}

path_resource(value) := concat("/", array.concat(beginning(path), paths.steps(path))) if {
	is_string(value)
	path := slashed(value)
	clear(path)
}

slashed(path) := replace(path, `\`, "/") if {
	regex.match(`^[A-Za-z]:\\`, path)
} else := path

# A URL has no beginning, and so is unclear.
beginning(path) := ["relative"] if {
	paths.start(path) == "relative"
} else := ["", ""] if {
	count(paths.steps(path)) == 0
} else := [""] if {
	paths.start(path) == "root"
} else := [] if {
	regex.match(`^[A-Za-z]:/`, path)
}

id_text(value) := json.marshal(value) if {
	is_number(value)
} else := value

clear_id(text) if {
	clear(text)
	not regex.match(`(^|/)\.($|/)|[,?#]`, text)
}

# Clear text fits into a resource, and holds nothing that a server might expand or strip.
clear(text) if {
	is_string(text)
	count(text) <= 1000
	count(hex.encode(text)) <= 2000
	paths.plain(text)
	not regex.match(`^["'$]|\*|\.\.[^\w.]|[\x{80}-\x{9f}\x{61c}\x{200e}\x{200f}\x{2028}-\x{202e}\x{2066}-\x{2069}]`, text)
}
