package mcp

import (
	"context"
	"slices"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server/toolform"
)

// toolList is what one caller is offered. It is never changed, so callers may share one.
type toolList struct {
	version string
	actions []tool
	// undoable holds the actions that have an undo, and that the caller may compensate.
	undoable map[string]bool
	// batch and cancelBatch are Remit's tools for batches, under names that no action has.
	batch, cancelBatch *sdk.Tool
	// parts says what the caller may do in runs, and runTools holds the tools for that, also under such names.
	parts    []*remitv1.Part
	runTools []runTool
}

// maxKnownLists is how many different lists are kept, so that a call need not read every schema again.
const maxKnownLists = 4

// knownLists holds the lists that were read last. The API says which of them, if any, is the caller's.
type knownLists struct {
	mu    sync.Mutex
	lists []toolList
}

func (k *knownLists) all() []toolList {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.lists
}

func (k *knownLists) add(list toolList) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !slices.ContainsFunc(k.lists, func(known toolList) bool { return known.version == list.version }) {
		k.lists = append([]toolList{list}, k.lists[:min(len(k.lists), maxKnownLists-1)]...)
	}
}

func (a api) tools(ctx context.Context) (toolList, error) {
	return a.list(ctx, &remitv1.ListActionsRequest{})
}

// toolsFor spares most calls a trip to the database. A stale list allows nothing, since the proposal is
// decided afresh. Only the want of a tool has to be certain.
func (a api) toolsFor(ctx context.Context, name string) (toolList, error) {
	list, err := a.list(ctx, &remitv1.ListActionsRequest{AllowStale: true})
	if _, found := list.byName(name); found || err != nil {
		return list, err
	}
	return a.tools(ctx)
}

func (a api) list(ctx context.Context, req *remitv1.ListActionsRequest) (toolList, error) {
	known := a.lists.all()
	for _, list := range known {
		req.KnownVersions = append(req.KnownVersions, list.version)
	}
	resp, err := a.intents.ListActions(ctx, req)
	if err != nil {
		return toolList{}, err
	}
	if i := slices.Index(req.GetKnownVersions(), resp.GetVersion()); i >= 0 {
		return known[i], nil
	}
	list := newToolList(resp)
	if list.version != "" { // a server of release 1 gives none
		a.lists.add(list)
	}
	return list, nil
}

// versionSince is the version of the caller's tools. It reads no schema if that is still the one seen.
func (a api) versionSince(ctx context.Context, seen string) (string, error) {
	resp, err := a.intents.ListActions(ctx, &remitv1.ListActionsRequest{KnownVersions: []string{seen}, AllowStale: true})
	return resp.GetVersion(), err
}

func newToolList(resp *remitv1.ListActionsResponse) toolList {
	list := toolList{version: resp.GetVersion(), undoable: map[string]bool{}, parts: resp.GetParts()}
	claims := toolform.Claims{waitTool.Name: 1}
	names := toolform.Names(resp.GetActions(), claims)
	for _, action := range resp.GetActions() {
		if action.GetUndo() != "" && slices.Contains(action.GetRights(), "compensate") {
			list.undoable[action.GetName()] = true
		}
	}
	if claims[undoTool.Name] > 0 { // an action with this name had it first
		clear(list.undoable)
	}
	for _, action := range resp.GetActions() {
		if slices.Contains(action.GetRights(), "propose") {
			list.actions = append(list.actions, newTool(names[action.GetName()], action, list.parts))
		}
	}
	_, cites := list.find(func(t tool) bool { return t.action.GetEvidence() != nil })
	list.batch = unclaimed(batchTool(cites), claims)
	list.cancelBatch = unclaimed(cancelBatchTool, claims)
	for _, t := range runTools() {
		t.usualName = t.Name
		t.Tool = unclaimed(t.Tool, claims)
		list.runTools = append(list.runTools, t)
	}
	return list
}

// unclaimed renames one of Remit's tools if need be, so that an action keeps the name that clients know it by.
func unclaimed(own *sdk.Tool, claims toolform.Claims) *sdk.Tool {
	renamed := *own
	for claims[renamed.Name] > 0 {
		renamed.Name = "remit_" + renamed.Name
	}
	return &renamed
}

func (l toolList) byName(name string) (tool, bool) {
	return l.find(func(t tool) bool { return t.name == name })
}

// byAction finds the tool of an action that the caller may propose.
func (l toolList) byAction(name string) (tool, bool) {
	return l.find(func(t tool) bool { return t.action.GetName() == name })
}

func (l toolList) find(wanted func(tool) bool) (tool, bool) {
	i := slices.IndexFunc(l.actions, wanted)
	if i < 0 {
		return tool{}, false
	}
	return l.actions[i], true
}
