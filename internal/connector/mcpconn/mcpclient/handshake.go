package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
)

// modernRevision is the first without initialize.
const modernRevision = "2026-07-28"

// legacyRevisions has the latest first.
var legacyRevisions = []string{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}

var clientInfo = map[string]string{"name": "remit", "version": "1"}

func (s *Session) modern() bool { return s.revision >= modernRevision }

// handshake agrees on a revision. A lasting session tries initialize first: a server that speaks
// both kinds of revision keeps sessions only in the older.
func (s *Session) handshake(ctx context.Context, by Caller) error {
	if !s.options.Lasting {
		if s.discover(ctx, by) == nil {
			return nil
		}
		return s.initialize(ctx, by)
	}
	err := s.initialize(ctx, by)
	if lacksInitialize(err) && s.discover(ctx, by) == nil {
		return nil
	}
	return err
}

// lacksInitialize is false for a passing fault, after which the server might have kept a session.
func lacksInitialize(err error) bool {
	failure, ok := errors.AsType[*Failure](err)
	if !ok || failure.Method != "initialize" {
		return false
	}
	status := failure.Answer.Status
	return status == http.StatusBadRequest || status == http.StatusNotFound || (failure.Answer.Error != nil && status < http.StatusMultipleChoices)
}

func (s *Session) discover(ctx context.Context, by Caller) error {
	s.revision = modernRevision
	var result struct {
		Revisions []string `json:"supportedVersions"`
	}
	if err := s.ask(ctx, by, "server/discover", nil, &result); err != nil {
		return err
	}
	if !slices.Contains(result.Revisions, modernRevision) {
		return errors.New("the server does not speak " + modernRevision)
	}
	return nil
}

func (s *Session) initialize(ctx context.Context, by Caller) error {
	s.revision = ""
	params := slices.Concat(member("protocolVersion", legacyRevisions[0]), member("capabilities", struct{}{}), member("clientInfo", clientInfo))
	var result struct {
		Revision     string         `json:"protocolVersion"`
		Capabilities map[string]Raw `json:"capabilities"`
	}
	if err := s.ask(ctx, by, "initialize", params, &result); err != nil {
		return err
	}
	if result.Revision != modernRevision && !slices.Contains(legacyRevisions, result.Revision) {
		return fmt.Errorf("the server speaks revision %.20q of MCP, which Remit does not", result.Revision)
	}
	s.revision = result.Revision
	s.canLog = result.Capabilities["logging"] != nil
	done := s.notification("notifications/initialized", "{}")
	answer := s.transport.exchange(ctx, by, done)
	if answer.Err != nil || answer.Status >= http.StatusMultipleChoices {
		return &Failure{Method: done.method, Answer: answer}
	}
	return nil
}

// ask makes a request of the client's own, and decodes its result.
func (s *Session) ask(ctx context.Context, by Caller, method string, members []byte, result any) error {
	answer := s.transport.exchange(ctx, by, s.newRequest(method, members, nil))
	if answer.Error != nil || json.Unmarshal(answer.Result, result) != nil {
		return &Failure{Method: method, Answer: answer}
	}
	return nil
}
