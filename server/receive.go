package server

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/remit/remit/internal/memory"
)

// wire is the stream under a call. The library has one limit on size for all methods and callers, and
// tells a message's length only once it has read it all, so requests are read from here. Its stream has
// these methods, though it does not promise them: an upgrade that drops one fails every test.
type wire interface {
	ReadMessageHeader(header []byte) error
	Read(length int) (mem.BufferSlice, error)
	RecvCompress() string
}

type hangUpKey struct{}

// allowHangUp lets receive end a read that blocks.
func allowHangUp(ctx context.Context, _ *tap.Info) (context.Context, error) {
	ctx, cancel := context.WithCancel(ctx)
	return context.WithValue(ctx, hangUpKey{}, cancel), nil
}

// idleReflection is how long a tool may keep a reflection stream open between two questions.
const idleReflection = 10 * time.Minute

// receive reads a request, and makes room before each step that needs some.
func (s *Server) receive(ctx context.Context, method string, request proto.Message) error {
	tab := memory.TabOf(ctx)
	patience := sendingTime(0)
	reflecting := strings.HasPrefix(method, "/grpc.reflection.")
	if reflecting {
		// Its questions are small and come one at a time, so the stream's own cost covers them.
		tab = nil
		patience = idleReflection
	}
	late := time.AfterFunc(patience, ctx.Value(hangUpKey{}).(context.CancelFunc))
	data, err := s.readMessage(ctx, method, tab, late)
	if !late.Stop() {
		return errSentSlowly
	}
	if errors.Is(err, io.EOF) && !reflecting {
		return status.Error(codes.Internal, "the call ended before its request was whole")
	}
	if err != nil {
		return err
	}
	cost := parsedCost(request.ProtoReflect().Descriptor(), data)
	if err := checkCost(method, cost, len(data)); err != nil {
		return err
	}
	if err := tab.Parse(ctx, cost); err != nil {
		return err
	}
	if err := proto.Unmarshal(data, request); err != nil {
		return status.Errorf(codes.Internal, "grpc: failed to unmarshal the received message: %v", err)
	}
	return nil
}

func (s *Server) readMessage(ctx context.Context, method string, tab *memory.Tab, late *time.Timer) ([]byte, error) {
	stream := grpc.ServerTransportStreamFromContext(ctx).(wire)
	var header [5]byte
	if err := stream.ReadMessageHeader(header[:]); err != nil {
		return nil, err
	}
	size := int(binary.BigEndian.Uint32(header[1:]))
	if size > maxRequestBytes {
		return nil, status.Errorf(codes.ResourceExhausted, "grpc: received message larger than max (%d vs. %d)", size, maxRequestBytes)
	}
	check := func(size int) error { return s.checkSize(ctx, method, size) }
	if err := check(size); err != nil {
		return nil, err
	}
	// It is held as frames and in one piece. Params are then stored, rendered into a call, and answered.
	if err := tab.Keep(2*size + 3*min(size, maxUrgentBytes)); err != nil {
		return nil, err
	}
	late.Reset(sendingTime(size))
	frames, err := stream.Read(size)
	if err != nil {
		return nil, err
	}
	defer frames.Free()
	if compressed := header[0] != 0; !compressed {
		return frames.Materialize(), nil
	}
	compressor := encoding.GetCompressor(stream.RecvCompress())
	if compressor == nil {
		return nil, status.Error(codes.Internal, "grpc: compressed flag set with identity or empty encoding")
	}
	plain, err := compressor.Decompress(bytes.NewReader(frames.Materialize()))
	if err != nil {
		return nil, status.Errorf(codes.Internal, "grpc: failed to decompress the message: %v", err)
	}
	return readGrowing(plain, tab, check)
}

// readGrowing reads a request whose length is not known, for as long as check allows it and there is room.
func readGrowing(from io.Reader, tab *memory.Tab, check func(size int) error) ([]byte, error) {
	var data []byte
	for {
		if len(data) == cap(data) {
			more := max(len(data), memory.KiB)
			if err := tab.Keep(more); err != nil {
				return nil, err
			}
			data = append(make([]byte, 0, len(data)+more), data...)
		}
		n, readErr := from.Read(data[len(data):cap(data)])
		data = data[:len(data)+n]
		ended := errors.Is(readErr, io.EOF)
		if ended || len(data) == cap(data) {
			if err := check(len(data)); err != nil || ended {
				return data, err
			}
		}
		if readErr != nil {
			return nil, unreadable(readErr)
		}
	}
}

func unreadable(cause error) error {
	if errors.Is(cause, os.ErrDeadlineExceeded) {
		return errSentSlowly
	}
	return status.Errorf(codes.InvalidArgument, "the request could not be read: %v", cause)
}

// What the parts of a message cost beside their bytes. Params are also copied as Go values and as Rego terms.
const (
	fieldCost   = 32
	messageCost = 128
	structCost  = 640
	// Parsing recurses, so below usualDepth each level also costs its stack.
	usualDepth = 128
	levelCost  = memory.KiB
)

// parsedCost is about the most memory that a message takes once it is parsed. The bytes need not be valid.
func parsedCost(of protoreflect.MessageDescriptor, data []byte) int {
	return memory.TextCost*len(data) + partsCost(of, data, 0)
}

func partsCost(of protoreflect.MessageDescriptor, data []byte, depth int) int {
	cost := messageCost
	if of.FullName() == "google.protobuf.Struct" {
		cost += structCost
	}
	if depth > usualDepth {
		// No valid request is this deep, so the rest is taken at its worst.
		return cost + levelCost*len(data)/2
	}
	for len(data) > 0 {
		number, kind, n := protowire.ConsumeField(data)
		if n < 0 {
			break
		}
		cost += fieldCost
		field := of.Fields().ByNumber(number)
		if field != nil && kind == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(data)
			inside, _ := protowire.ConsumeBytes(data[tag:])
			switch {
			case field.Message() != nil:
				cost += partsCost(field.Message(), inside, depth+1)
			case field.IsPacked():
				cost += fieldCost * len(inside)
			}
		}
		data = data[n:]
	}
	return cost
}
