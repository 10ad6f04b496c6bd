package connector

import "encoding/json"

// origin is a reply before redaction. It lies behind a pointer, so that printing a Reply shows none of it.
type origin struct {
	use   *Use
	reply Reply
}

// Conceal takes a reply whose body, headers and links are as the target sent them, and gives it with
// a body of JSON and no credential.
func (u *Use) Conceal(r Reply) Reply {
	r.Body = asJSON(r.Body)
	if len(u.credentials) == 0 {
		return r
	}
	r.origin = &origin{u, r}
	r.Body = u.redactJSON(r.Body)
	r.Headers = u.redactMap(r.Headers)
	r.Links = u.redactMap(r.Links)
	return r
}

func (u *Use) redactMap(texts map[string]string) map[string]string {
	clean := make(map[string]string, len(texts))
	for name, text := range texts {
		clean[u.Redact(name)] = u.Redact(text)
	}
	return clean
}

// Verbatim is the reply with any credential still in it. It is for judging only: a match on a
// redacted field would miss its record, and the effect could then be repeated.
func (r Reply) Verbatim() Reply {
	if r.origin == nil {
		return r
	}
	return r.origin.reply
}

// Redact takes the credentials out of valid JSON that was made from Verbatim.
func (r Reply) Redact(valid json.RawMessage) json.RawMessage {
	if r.origin == nil {
		return valid
	}
	return r.origin.use.redactJSON(valid)
}
