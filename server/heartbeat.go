package server

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/remit/remit/internal/refusal"
)

// The gateway writes a JSON stream's results and its error. Alone, it sends nothing while a stream is
// idle, not even headers, so proxies give up. And through some proxies a cut looks like the end. These
// two lines mend that. A caller must ask for them, since older programs expect only the gateway's.
const (
	heartbeatHeader     = "Remit-Heartbeat"
	maxHeartbeatSeconds = 3600

	heartbeatLine = `{"heartbeat":{}}` + "\n"
	endLine       = `{"end":{}}` + "\n"
)

var errBadHeartbeat = refusal.InvalidField(heartbeatHeader, "give a whole number of seconds from 1 to %d", maxHeartbeatSeconds)

// prepareStream sets a stream's headers, and leaves word for addHeartbeats if the caller asks for them.
func prepareStream(gateway http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The gateway sets the type with the first result, which may come after a heartbeat, or never.
		w.Header().Set("Content-Type", "application/json")
		// Otherwise nginx holds lines back until they fill its buffer.
		w.Header().Set("X-Accel-Buffering", "no")
		asked := r.Header.Get(heartbeatHeader)
		if asked == "" {
			gateway.ServeHTTP(w, r)
			return
		}
		seconds, err := strconv.Atoi(asked)
		if err != nil || seconds < 1 || seconds > maxHeartbeatSeconds {
			code, body := refuseAsGateway(r, status.Convert(statusOf(errBadHeartbeat)), w.Header())
			w.WriteHeader(code)
			_, _ = w.Write(body)
			return
		}
		beat := heartbeat{to: w, interval: time.Duration(seconds) * time.Second}
		gateway.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), heartbeatKey{}, beat)))
	})
}

type heartbeatKey struct{}

type heartbeat struct {
	to       http.ResponseWriter
	interval time.Duration
}

// start writes heartbeats until stop is called. Once stop has returned, none is being written.
func (h heartbeat) start() (stop func()) {
	stopped := make(chan struct{})
	var beating sync.WaitGroup
	beating.Go(func() {
		for {
			select {
			case <-stopped:
				return
			case <-time.After(h.interval):
				h.write(heartbeatLine)
			}
		}
	})
	return func() {
		close(stopped)
		beating.Wait()
	}
}

// write ignores a failure: that also cancels the request, which ends the stream.
func (h heartbeat) write(line string) {
	_, _ = io.WriteString(h.to, line)
	_ = http.NewResponseController(h.to).Flush()
}

// addHeartbeats intercepts the HTTP port's streams. The gateway writes nothing while it waits for a
// message, so a line that is written then needs no lock, and cannot land inside another.
func addHeartbeats(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
	stream, err := open(ctx, desc, conn, method, options...)
	beat, asked := ctx.Value(heartbeatKey{}).(heartbeat)
	if err != nil || !asked {
		return stream, err
	}
	return beatingStream{ClientStream: stream, heartbeat: beat}, nil
}

type beatingStream struct {
	grpc.ClientStream
	heartbeat heartbeat
}

// Header does not wait for the call's headers, which come only with its first message. The gateway
// passes none of them on.
func (beatingStream) Header() (metadata.MD, error) { return nil, nil }

func (s beatingStream) RecvMsg(message any) error {
	stop := sync.OnceFunc(s.heartbeat.start())
	defer stop() // after a panic too, since the writer must not outlive its handler
	err := s.ClientStream.RecvMsg(message)
	stop()
	if errors.Is(err, io.EOF) {
		s.heartbeat.write(endLine)
	}
	return err
}
