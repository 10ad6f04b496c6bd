package console_test

import (
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	formPattern      = regexp.MustCompile(`(?s)<form .*?</form>`)
	inputPattern     = regexp.MustCompile(`<input [^>]*>`)
	attributePattern = regexp.MustCompile(`([\w-]+)(?:="([^"]*)")?`)
)

func attributes(tag string) map[string]string {
	tag, _, _ = strings.Cut(tag, ">")
	found := map[string]string{}
	for _, match := range attributePattern.FindAllStringSubmatch(tag, -1) {
		found[match[1]] = html.UnescapeString(match[2])
	}
	return found
}

// filledForm is a form of a page, as a browser would send it.
type filledForm struct {
	action string
	values url.Values
}

// formOf reads the form of a button, after a click on each of some boxes. All are named by their ids.
func (a answer) formOf(button string, clicked ...string) filledForm {
	a.t.Helper()
	buttonPattern := regexp.MustCompile(`<button id="` + button + `"[^>]*>`)
	forms := formPattern.FindAllString(a.body, -1)
	i := slices.IndexFunc(forms, buttonPattern.MatchString)
	if i < 0 {
		a.t.Fatalf("%s has no button %q: %s", a.at, button, a.text())
	}
	f := filledForm{action: attributes(forms[i])["action"], values: url.Values{}}
	pressed := attributes(buttonPattern.FindString(forms[i]))
	if action, own := pressed["formaction"]; own {
		f.action = action
	}
	if name, named := pressed["name"]; named {
		f.values.Add(name, pressed["value"])
	}
	for _, tag := range inputPattern.FindAllString(forms[i], -1) {
		input := attributes(tag)
		_, checked := input["checked"]
		isBox := input["type"] == "checkbox" || input["type"] == "radio"
		if !isBox || checked != slices.Contains(clicked, input["id"]) {
			f.values.Add(input["name"], input["value"])
		}
	}
	return f
}

func (f filledForm) with(field, text string) filledForm {
	f.values.Set(field, text)
	return f
}

func (p *person) send(f filledForm) answer {
	request := must(http.NewRequest(http.MethodPost, p.base+f.action, strings.NewReader(f.values.Encode())))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return p.do(request)
}
