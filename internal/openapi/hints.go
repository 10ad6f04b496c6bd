package openapi

import (
	"regexp"
	"slices"
	"strings"

	"github.com/remit/remit/internal/yamltext"
)

// saysAbsent has blanks that do not parse, so a suggestion cannot be taken up unread.
const saysAbsent = `response.status == 404 and response.body.<FIELD> == "<WHAT ONLY THE API SAYS>"`

// hints suggests, as the lines of a comment, what only a person who knows the API can declare.
func (d *Document) hints(r *request) []string {
	if r.op.readOnly() {
		return nil
	}
	lines := d.readback(r)
	if slices.Equal(successes(r.op), []string{"202"}) {
		lines = append(lines, "",
			"Its only success is a 202, which Remit takes for work that goes on. Add poll or a readback or, if the 202 is final:",
			"replies: {succeeded: response.status == 202}")
	}
	for _, name := range keys(r.headers) {
		if strings.Contains(strings.ToLower(name), "idempoten") {
			lines = append(lines, "", "If the API ignores a repeat of "+name+", make that the target's idempotency_header, and declare recovery.dedupe.")
		}
	}
	return lines
}

func successes(op *operation) []string {
	return slices.DeleteFunc(keys(asObject(op.spec["responses"])), func(status string) bool { return !strings.HasPrefix(status, "2") })
}

// readback suggests one from the GET on the same path.
func (d *Document) readback(r *request) []string {
	sibling := d.reads[r.op.shape()]
	if sibling == nil || len(successes(sibling)) == 0 && has(sibling.spec, "responses") && !has(asObject(sibling.spec["responses"]), "default") {
		return []string{"No GET shares this path, so no readback is suggested. Without one, a person decides whenever a reply is lost."}
	}
	lines := []string{
		"A readback lets Remit find the effect when a reply is lost. This guess comes from " + sibling.id + ".",
		"Fill in each <BLANK>, remove the # signs, and test it with remit drill.",
		"readback:",
		"  path: " + r.path,
	}
	lines = append(lines, d.neededBy(sibling, r)...)
	const agrees = "  agrees: record.<FIELD> == params.<WHAT WAS SENT>"
	switch r.op.method {
	case "DELETE":
		return append(lines, "  gone: "+saysAbsent)
	case "POST":
		return append(lines,
			"  records: "+d.listIn(sibling),
			"  match: record.<FIELD> == params.<A REFERENCE THAT IS UNIQUE>",
			agrees,
			"  # If the list has pages, add more and next.")
	case "PUT":
		lines = append(lines, "  absent: "+saysAbsent)
	}
	identity := "<WHAT NAMES IT>"
	if len(r.pathParams) > 0 {
		identity = r.pathParams[len(r.pathParams)-1]
	}
	return append(lines, `  records: "[response.body]"`, "  match: record.<ID FIELD> == params."+identity, agrees)
}

// neededBy gives the query and headers that a read must have, such as an API's version. It takes them from the write where it can.
func (d *Document) neededBy(read *operation, write *request) (lines []string) {
	needs, err := d.request(read, 0)
	if err != nil {
		return nil
	}
	var shared []string
	add := func(key string, needed, sent object) {
		values := object{}
		for _, name := range keys(needed) {
			if !strings.HasPrefix(asText(needed[name]), "params.") {
				continue
			}
			values[name] = "<VALUE>"
			if param, required := strings.CutPrefix(asText(sent[name]), "params."); required {
				values[name] = sent[name]
				shared = append(shared, param)
			}
		}
		if len(values) > 0 {
			lines = append(lines, "  "+key+": "+yamltext.Flow(values))
		}
	}
	add("query", needs.query, write.query)
	add("headers", needs.headers, write.headers)
	if len(shared) > 0 && write.op.method != "DELETE" {
		lines = append(lines, "  ignores: "+yamltext.Flow(listOf(shared)))
	}
	return lines
}

var plainField = regexp.MustCompile(`^[A-Za-z]\w*$`)

// listIn gives an expression for the list in an operation's answer.
func (d *Document) listIn(read *operation) string {
	response, _ := d.follow(asObject(read.spec["responses"])["200"]) // what cannot be read leaves a blank
	source := response["schema"]
	for _, mediaType := range keys(asObject(response["content"])) {
		if isJSON(mediaType) || source == nil {
			source = asObject(asObject(response["content"])[mediaType])["schema"]
		}
	}
	schema, _ := d.flatten(source)
	if typeOf(schema) == "array" {
		return "response.body"
	}
	var lists []string
	for name, value := range asObject(schema["properties"]) {
		if property, _ := d.flatten(value); typeOf(property) == "array" {
			lists = append(lists, name)
		}
	}
	if len(lists) == 1 && plainField.MatchString(lists[0]) {
		return "response.body." + lists[0]
	}
	return "response.body.<LIST>"
}
