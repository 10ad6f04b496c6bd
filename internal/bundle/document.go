package bundle

import (
	"slices"
)

// Decode reads one YAML or JSON file that is not part of a bundle, by the same rules. Its error is a Problems.
func Decode[T any](name string, content []byte) (value T, err error) {
	l, document := readDocument(name, content)
	if document != nil {
		value = decode[T](l, document)
	}
	if len(l.errors) > 0 {
		return value, l.errors.sorted()
	}
	return value, nil
}

// Declares reports whether a file has one of these top-level keys.
func Declares(content []byte, keys ...string) bool {
	_, document := readDocument("", content)
	return document != nil && slices.ContainsFunc(keys, func(key string) bool { return document.child(key) != nil })
}

func readDocument(name string, content []byte) (*loader, *node) {
	l := &loader{files: Files{name: content}}
	if err := checkSize(name, len(content), 1, 0); err != nil {
		l.fileError("", 0, "%v", err)
		return l, nil
	}
	documents, ok := l.documents(name)
	if len(documents) == 1 {
		return l, documents[0]
	}
	if ok {
		l.fileError(name, 0, "it must hold one document, and holds %d", len(documents))
	}
	return l, nil
}
