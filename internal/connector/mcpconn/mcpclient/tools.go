package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	maxTools = 2000
	// A list is trusted this long, since not every server can announce a change.
	listLife = time.Minute
)

// catalogue is what a session knows of its server's tools.
type catalogue struct {
	mu sync.Mutex
	// known has the tools that were listed or have answered, each with the arguments that it wants as headers.
	known    map[string][]mirrored
	listedAt time.Time
}

func (c *catalogue) lookUp(tool string) ([]mirrored, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	headers, ok := c.known[tool]
	return headers, ok && time.Since(c.listedAt) < listLife
}

func (c *catalogue) replace(known map[string][]mirrored) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.known = known
	c.listedAt = time.Now()
}

func (c *catalogue) forget() { c.replace(nil) }

// Knows reports whether the server had the tool a short while ago. It asks nothing.
func (s *Session) Knows(tool string) bool {
	_, ok := s.tools.lookUp(tool)
	return ok
}

// Learn notes a tool that works although it is not listed, so that its calls need no list each.
func (s *Session) Learn(tool string) {
	c := &s.tools
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.known == nil {
		c.known = map[string][]mirrored{}
		c.listedAt = time.Now()
	}
	if _, ok := c.known[tool]; !ok {
		c.known[tool] = nil
	}
}

// Tool is one entry of a server's list.
type Tool struct {
	Name string
	JSON Raw
}

// Tools asks for every page of the server's list.
func (s *Session) Tools(ctx context.Context, by Caller) ([]Tool, error) {
	entries, err := s.listAll(ctx, by)
	if err != nil {
		return nil, fmt.Errorf("listing the tools: %w", err)
	}
	tools := make([]Tool, 0, len(entries))
	known := map[string][]mirrored{}
	for _, text := range entries {
		var entry *struct {
			Name   string `json:"name"`
			Schema Raw    `json:"inputSchema"`
		}
		if json.Unmarshal(text, &entry) != nil {
			return nil, errors.New("listing the tools: an entry is not a tool")
		}
		if entry != nil {
			tools = append(tools, Tool{Name: entry.Name, JSON: text})
			known[entry.Name] = mirroredIn(entry.Schema)
		}
	}
	s.tools.replace(known)
	return tools, nil
}

func (s *Session) listAll(ctx context.Context, by Caller) (entries []Raw, err error) {
	var cursor []byte
	size := 0
	for range maxTools {
		answer := s.send(ctx, by, s.newRequest("tools/list", cursor, nil))
		var page struct {
			Tools []Raw  `json:"tools"`
			Next  string `json:"nextCursor"`
		}
		if answer.Error != nil || json.Unmarshal(answer.Result, &page) != nil || page.Tools == nil {
			return nil, &Failure{Method: "tools/list", Answer: answer}
		}
		entries = append(entries, page.Tools...)
		size += answer.Size
		if len(entries) > maxTools || size > MaxReplyBytes {
			break
		}
		if page.Next == "" {
			return entries, nil
		}
		cursor = member("cursor", page.Next)
	}
	return nil, fmt.Errorf("the server lists more than %d tools, or more than %d MiB", maxTools, MaxReplyBytes>>20)
}
