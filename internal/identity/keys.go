package identity

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/go-jose/go-jose/v4"
)

const maxKeys = 256

// keySet is a provider's signing keys at one time. It never changes.
type keySet struct {
	keys      []jose.JSONWebKey
	published []json.RawMessage
}

func readKeys(ctx context.Context, issuerURL string) (*keySet, error) {
	d, err := discover(ctx, issuerURL)
	if err != nil {
		return nil, err
	}
	document, err := getJSON[struct{ Keys []json.RawMessage }](ctx, d.Keys)
	if err != nil {
		return nil, err
	}
	// An empty list withdraws every key. A document with no list is some other answer.
	if document.Keys == nil {
		return nil, fmt.Errorf("%s has no list of keys", d.Keys)
	}
	set := &keySet{published: document.Keys}
	for _, published := range document.Keys {
		// A key of a type that is unknown here must not spoil the others.
		var key jose.JSONWebKey
		if key.UnmarshalJSON(published) == nil && key.IsPublic() && key.Use != "enc" {
			set.keys = append(set.keys, key)
		}
	}
	if len(set.keys) > maxKeys {
		return nil, fmt.Errorf("%s has %d keys and the limit is %d", d.Keys, len(set.keys), maxKeys)
	}
	return set, nil
}

func (s *keySet) has(id string) bool {
	return s != nil && slices.ContainsFunc(s.keys, func(key jose.JSONWebKey) bool { return key.KeyID == id })
}

func (s *keySet) signed(token *jose.JSONWebSignature) bool {
	header := token.Signatures[0].Header
	return s != nil && slices.ContainsFunc(s.keys, func(key jose.JSONWebKey) bool {
		if header.KeyID != "" && header.KeyID != key.KeyID || key.Algorithm != "" && key.Algorithm != header.Algorithm {
			return false
		}
		_, err := token.Verify(key)
		return err == nil
	})
}

func (s *keySet) equal(other *keySet) bool {
	return s != nil && slices.EqualFunc(s.published, other.published, func(a, b json.RawMessage) bool { return bytes.Equal(a, b) })
}
