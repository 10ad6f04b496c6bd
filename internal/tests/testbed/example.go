package testbed

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/drill"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// Example is a bed that serves a bundle from a folder.
type Example struct {
	*Bed
	bundle *bundle.Bundle
}

// Serve starts one replica that serves the bundle in dir, with these variables. The bundle must load without a warning.
func Serve(t testing.TB, dir string, env map[string]string, edits ...Edit) Example {
	t.Helper()
	files, err := bundle.Read(dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, edit := range edits {
		edit(t, files)
	}
	b := Example{Bed: New(t, Options{Files: files})}
	b.bundle, err = bundle.Load(files)
	if err != nil || len(b.bundle.Warnings) > 0 {
		t.Fatal(err, b.bundle.Warnings)
	}
	for name, value := range env {
		b.Env.Store(name, value)
	}
	return b
}

// Drill fails the test unless every trial of an action holds, or each that is named.
func (b Example) Drill(name, params string, only ...string) {
	b.t.Helper()
	act := b.bundle.Actions[name]
	target := b.bundle.Targets[act.Target].Connect(connector.Secrets{Env: []string{"*"}, Lookup: b.lookup})
	defer target.Close()
	d, err := drill.Plan(drill.Config{Action: act, Target: target, Params: []byte(params), Only: only, Wait: Patience, Watch: time.Millisecond})
	b.must(err)
	report := d.Run(b.t.Context(), func(r drill.Result) { b.t.Log(r) })
	if report.Verdict != drill.Held {
		b.t.Fatalf("the drill is %s", report.Verdict)
	}
}

// Asking proposes any action. Its params are JSON.
func Asking(action, key, params string) *remitv1.Proposal {
	p := &remitv1.Proposal{Action: action, IdempotencyKey: key, Params: &structpb.Struct{}}
	if err := p.Params.UnmarshalJSON([]byte(params)); err != nil {
		panic(err)
	}
	return p
}
