package server_test

import (
	"context"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"

	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// smallTeam goes beside the payments bundle, and holds no right in it.
const smallTeam = `
principals: {asker: {kind: agent}, checker: {kind: agent}, replier: {kind: agent}}
artefacts:
  note: {max_bytes: 64, max_body: 16, schema: {required: [text], properties: {text: {type: string}}}}
topologies:
  team:
    opened_by: asker
    output: reply
    runs_per_subject: 2
    tasks:
      ask: {by: asker, makes: note, needs: [{task: reply, kind: revision, carries: note, rounds: 100}]}
      check: {by: checker, makes: note, needs: [ask]}
      reply: {by: replier, makes: note, needs: [ask, check], gather: {partial: fail}}
    routes:
      doubt: {by: replier, wakes: check}
`

// team works in one run through one replica. Its short methods panic on an error.
type team struct {
	via *tb.Replica
	id  string
}

func openRun(bed *tb.Bed, by, topology, subject string) team {
	request := &remitv1.OpenRunRequest{Topology: topology, Subject: subject, IdempotencyKey: subject}
	return team{bed.Replica, must(bed.As(by).Exchange.OpenRun(context.Background(), request)).GetRun()}
}

func (m team) on(replica *tb.Replica) team { return team{replica, m.id} }

func (m team) as(principal string) remitv1.ExchangeServiceClient { return m.via.As(principal).Exchange }

func object(text string) *structpb.Struct {
	fields := &structpb.Struct{}
	must(0, protojson.Unmarshal([]byte(text), fields))
	return fields
}

func (m team) gather(by, task string) *remitv1.GatherResponse {
	return must(m.as(by).Gather(context.Background(), &remitv1.GatherRequest{Run: m.id, Task: task}))
}

// try gathers, and sends on that basis if there is one.
func (m team) try(by, task string, items ...*remitv1.Item) (*remitv1.SendResponse, error) {
	g, _ := m.as(by).Gather(context.Background(), &remitv1.GatherRequest{Run: m.id, Task: task})
	return m.as(by).Send(context.Background(), &remitv1.SendRequest{Run: m.id, Task: task, Basis: g.GetHandle(), Items: items})
}

// do sends a result and gives its handle.
func (m team) do(by, task, summary string) string {
	return must(m.try(by, task, &remitv1.Item{Summary: object(summary)})).GetMessages()[0].GetHandle()
}

func (m team) revise(by, task, target string) {
	must(m.try(by, task, &remitv1.Item{To: target, Summary: object(`{"text": "again"}`)}))
}

func (m team) get(by string) *remitv1.GetRunResponse {
	return must(m.as(by).GetRun(context.Background(), &remitv1.GetRunRequest{Run: m.id}))
}
