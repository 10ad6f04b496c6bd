package witness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/receipts"
)

// This file speaks https://c2sp.org/tlog-witness.

var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

const maxAnswerBytes = 16 << 10

// otherSize is the answer of a witness whose latest checkpoint is not of the size that the proof began at.
type otherSize int64

func (s otherSize) Error() string {
	return fmt.Sprintf("it has cosigned a checkpoint of %d receipts", int64(s))
}

// refused is an answer that asking again will not change.
type refused string

func (r refused) Error() string { return string(r) }

const (
	errFork       refused = "it has cosigned a checkpoint that this log does not extend, so the log has been forked or rolled back"
	errUnknownLog refused = "it does not know the log's origin or its present key; its operator must add both, at first and after every restore"
	errNotItsKey  refused = "its answer has no cosignature under the key that the bundle gives"
)

// addCheckpoint sends a checkpoint with a proof from the old size, and returns the witness's line for it.
func addCheckpoint(ctx context.Context, w bundle.Witness, old int64, proof []tlog.Hash, checkpoint string) (string, error) {
	lines := []string{"old " + strconv.FormatInt(old, 10)}
	for _, hash := range proof {
		lines = append(lines, hash.String())
	}
	status, answer, err := post(ctx, w.URL+"/add-checkpoint", strings.Join(append(lines, "", checkpoint), "\n"))
	if err != nil {
		return "", err
	}
	switch status {
	case http.StatusOK:
		return cosignatureIn(answer, w.Key, checkpoint)
	case http.StatusConflict:
		size, err := strconv.ParseUint(strings.TrimSpace(answer), 10, 62)
		if err != nil || int64(size) == old {
			return "", errFork // the sizes agree, and the roots do not
		}
		return "", otherSize(size)
	case http.StatusUnprocessableEntity:
		return "", errFork
	case http.StatusNotFound, http.StatusForbidden:
		return "", errUnknownLog // litewitness answers 403 for either
	}
	return "", fmt.Errorf("it answered with status %d", status)
}

func post(ctx context.Context, address, body string) (status int, answer string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return 0, "", fmt.Errorf("it cannot be reached: %w", failure.Err)
	} else if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	return response.StatusCode, string(text), err
}

// cosignatureIn picks the one line that verifies. A witness may sign with several keys.
func cosignatureIn(answer, key, checkpoint string) (string, error) {
	witness, err := receipts.ParseWitness(key)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(answer) {
		line = strings.TrimSpace(line) + "\n"
		if _, err := witness.Cosigned(checkpoint + line); err == nil {
			return line, nil
		}
	}
	return "", errNotItsKey
}
