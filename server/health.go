package server

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/remit/remit/internal/replica"
)

const readyTimeout = 2 * time.Second

// health answers from the database at each check, so it cannot go stale.
type health struct {
	grpc_health_v1.UnimplementedHealthServer
	replica *replica.Replica
}

func (h health) ready(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	return h.replica.Ready(ctx) == nil
}

func (h health) Check(ctx context.Context, req *grpc_health_v1.HealthCheckRequest) (*grpc_health_v1.HealthCheckResponse, error) {
	if name := req.GetService(); name != "" {
		if _, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name)); err != nil {
			return nil, status.Error(codes.NotFound, "no such service")
		}
	}
	if !h.ready(ctx) {
		return &grpc_health_v1.HealthCheckResponse{Status: grpc_health_v1.HealthCheckResponse_NOT_SERVING}, nil
	}
	return &grpc_health_v1.HealthCheckResponse{Status: grpc_health_v1.HealthCheckResponse_SERVING}, nil
}

func (health) serveAlive(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") }

func (h health) serveReady(w http.ResponseWriter, r *http.Request) {
	if !h.ready(r.Context()) {
		http.Error(w, "not ready", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
