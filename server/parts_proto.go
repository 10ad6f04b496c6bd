package server

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/remit/remit/internal/query"
	"github.com/remit/remit/internal/topology"
	"github.com/remit/remit/internal/topology/run"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func partProto(p query.Part) *remitv1.Part {
	tasks := each(p.Tasks, func(n *topology.Node) *remitv1.OwnTask { return &remitv1.OwnTask{Name: n.Name, Effect: n.Effect} })
	return &remitv1.Part{Topology: p.Topology, MayOpen: p.MayOpen, Tasks: tasks, Routes: p.Routes}
}

func demandProto(demand *topology.Evidence) *remitv1.EvidenceDemand {
	if demand == nil {
		return nil
	}
	slots := each(demand.Slots, func(name string) *remitv1.EvidenceSlot {
		return &remitv1.EvidenceSlot{
			Name:            name,
			IfWoken:         slices.Contains(demand.IfWoken, name),
			MayBeIncomplete: slices.Contains(demand.MayBeIncomplete, name),
		}
	})
	return &remitv1.EvidenceDemand{Topology: demand.Topology, Slots: slots, MaxAge: durationpb.New(time.Duration(demand.MaxAge))}
}

func briefProto(b *run.Brief) *remitv1.Brief {
	if b == nil {
		return nil
	}
	return &remitv1.Brief{
		Topology:        b.Topology,
		Subject:         b.Subject,
		RunState:        runStateProto(b.RunState),
		TaskState:       string(b.TaskState),
		Turn:            b.Turn,
		MaxSummaryBytes: int32(b.MaxBytes),
		MaxBodyBytes:    int32(b.MaxBody),
		Revisable:       each(b.Revisable, revisableProto),
	}
}

func revisableProto(r run.Revisable) *remitv1.Revisable {
	return &remitv1.Revisable{Task: r.Task, Slots: r.Slots, Rounds: int32(r.Rounds), Schema: flattened(r.Schema, schemaProto)}
}
