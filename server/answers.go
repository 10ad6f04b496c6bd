package server

import (
	"context"
	"encoding/json"
	"runtime"
	"sync"
	"time"

	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/remit/remit/internal/memory"
)

// encoded is a message as bytes, which the codec passes through in both directions.
type encoded struct{ data mem.BufferSlice }

type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(protocodec.Name)} }

func (c codec) Marshal(message any) (mem.BufferSlice, error) {
	if e, ok := message.(*encoded); ok {
		return e.data, nil
	}
	return c.CodecV2.Marshal(message)
}

func (c codec) Unmarshal(data mem.BufferSlice, message any) error {
	if e, ok := message.(*encoded); ok {
		e.data = mem.BufferSlice{mem.SliceBuffer(data.Materialize())}
		return nil
	}
	return c.CodecV2.Unmarshal(data, message)
}

// smallAnswer is the size up to which an answer is not followed to its reader.
const smallAnswer = 4 * memory.KiB

// encode keeps a call's tab open until its answer has been written, which a slow reader can put off long
// after the handler has returned. page is the room that was taken for the answer, if any.
func (r *room) encode(ctx context.Context, page *memory.Hold, answer proto.Message) (any, error) {
	size := proto.Size(answer)
	if size <= smallAnswer {
		return answer, nil
	}
	tab := memory.TabOf(ctx)
	var turn *memory.Hold
	if page == nil && size > memory.Small && tab.HasAdopted() {
		turn = r.awaitReaders(ctx, tab.Owner(), size)
	}
	data, err := proto.MarshalOptions{UseCachedSize: true}.Marshal(answer)
	if err != nil {
		turn.Release()
		return nil, err
	}
	if page != nil {
		page.Resize(len(data))
	} else {
		tab.Settle(len(data))
	}
	shared := tab.Share()
	done := whenWritten(sync.OnceFunc(func() {
		turn.Release()
		shared.Close()
	}))
	// The library does not free what is still queued when a connection breaks.
	runtime.AddCleanup(&data[0], func(done whenWritten) { done() }, done)
	return &encoded{mem.BufferSlice{mem.NewBuffer(&data, done)}}, nil
}

// readerPatience is how long a target's reply waits for its caller to read earlier ones.
const readerPatience = time.Minute

// awaitReaders holds back an answer that carries a target's reply. The reply keeps its room meanwhile, so
// later ones stay on the wire. In the end the answer goes anyway: it tells of something that has been done,
// and a caller who never reads must not keep a target's room.
func (r *room) awaitReaders(ctx context.Context, owner string, size int) *memory.Hold {
	turn, err := r.unread.TakeWithin(ctx, readerPatience, owner, size)
	if err != nil {
		return r.unread.Force(owner, size)
	}
	return turn
}

// whenWritten is the pool to which the library returns one answer's bytes.
type whenWritten func()

func (whenWritten) Get(length int) *[]byte { return new(make([]byte, length)) }
func (done whenWritten) Put(*[]byte)       { done() }

// smallJSON is the length up to which stored JSON is answered as a tree of values.
const smallJSON = 256

// flattened gives the message that build makes of stored JSON. As a tree it takes many times the JSON's
// size, so a large one is kept only as its bytes, in place of unknown fields. A reader sees no difference.
func flattened[M proto.Message](raw json.RawMessage, build func(json.RawMessage) M) M {
	if len(raw) <= smallJSON {
		return build(raw)
	}
	// A change may have been stored, so its answer waits and is not refused.
	parsing, _ := memory.Parsing(context.Background(), "", memory.JSONCost(raw))
	defer parsing.Release()
	tree := build(raw)
	data, err := proto.Marshal(tree)
	if err != nil || !tree.ProtoReflect().IsValid() {
		return tree
	}
	flat := tree.ProtoReflect().New()
	flat.SetUnknown(data)
	return flat.Interface().(M)
}
