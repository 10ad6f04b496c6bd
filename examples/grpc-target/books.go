package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
)

type credit struct {
	Customer string `json:"customer"`
	Cents    int64  `json:"cents"`
}

// entry is all that is known of one intent. The effect and the fence lie in one line, so they are written together.
type entry struct {
	IntentID string  `json:"intent_id"`
	Fenced   int64   `json:"fenced"`
	Credit   *credit `json:"credit,omitempty"`
}

// books is a file of entries for one process, in which an intent's last line counts.
type books struct {
	file    *os.File
	entries map[string]entry
	broken  error // after a failed write, only reading the file again tells what it holds
}

func openBooks(path string) (*books, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	text = text[:bytes.LastIndexByte(text, '\n')+1] // a line that a crash cut short was never acknowledged
	b := &books{file: file, entries: map[string]entry{}}
	for line := range bytes.Lines(text) {
		var e entry
		if err := json.Unmarshal(line, &e); err != nil {
			return nil, fmt.Errorf("reading %s: %w", path, err)
		}
		b.entries[e.IntentID] = e
	}
	return b, errors.Join(file.Truncate(int64(len(text))), file.Sync())
}

func (b *books) get(id string) (entry, error) {
	if id == "" {
		return entry{}, errors.New("these books are read by intent, and cannot be listed")
	}
	e := b.entries[id]
	e.IntentID = id
	return e, b.broken
}

func (b *books) put(e entry) error {
	b.broken = errors.Join(json.NewEncoder(b.file).Encode(e), b.file.Sync())
	b.entries[e.IntentID] = e
	return b.broken
}
