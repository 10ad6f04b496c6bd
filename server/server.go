// Package server puts a replica on the network: gRPC, and the same methods as JSON over HTTP.
//
// It is a part of the remit binary, not an API for other programs.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc/filters"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"github.com/remit/remit/internal/admission"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/kernel"
	"github.com/remit/remit/internal/keyring"
	"github.com/remit/remit/internal/replica"
	"github.com/remit/remit/internal/telemetry"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// Config is the settings of one replica.
type Config struct {
	DatabaseURL string
	Keys        *keyring.Keyring

	GRPCAddr, HTTPAddr string
	// TLS serves both ports. Without it, an address off loopback needs AllowPlaintext.
	TLS            *tls.Config
	AllowPlaintext bool
	// PublicURL is where people reach the HTTP port.
	PublicURL string
	// LocalURL makes the HTTP port's own address stand in for a missing PublicURL.
	LocalURL bool

	Secrets connector.Secrets
	Limits  admission.Limits
	// MetricsAddr and Traces may be left out.
	MetricsAddr string
	Traces      trace.TracerProvider
	// Retain, if set, is how long a final intent, or a run that is over, keeps its personal data.
	Retain time.Duration
	Log    *slog.Logger
	// RelayURL, if set, is the Redis that admitted messages are published to.
	RelayURL string
	// RedisSenders are patterns of the principals that may send through that Redis. Its ACLs then decide who is speaking.
	RedisSenders []string
	// FreezeOnTamper freezes everything once the database is found to have been tampered with.
	FreezeOnTamper bool
}

// Server is a running replica.
type Server struct {
	config  Config
	log     *slog.Logger
	replica *replica.Replica
	room    *room
	// outage keeps the log to a line a second while every call fails.
	outage   rate.Sometimes
	refusals map[string]*refusalLog

	// public serves the gRPC port. inner serves the same methods to the HTTP port, in memory.
	public, inner *grpc.Server
	innerConn     *grpc.ClientConn
	http          *http.Server

	metrics http.Server

	grpcListener, httpListener, metricsListener net.Listener
	serving                                     sync.WaitGroup
}

const (
	maxStreams = 4096
	// streamWorkers keep their grown stacks, which saves growing one for each call.
	streamWorkers = 256
	// With fixed windows gRPC does not ping the caller, to size them, after nearly every request.
	// A stream takes in its window before anyone has signed in, so that is as small as gRPC allows.
	streamWindow, connectionWindow = 64 << 10, 4 << 20
)

// Start migrates the database, listens, and serves until Shutdown.
func Start(ctx context.Context, config Config) (_ *Server, err error) {
	s := &Server{config: config, refusals: newRefusalLogs(), log: cmp.Or(config.Log, slog.New(slog.DiscardHandler))}
	s.outage.Interval = time.Second
	var undo []func()
	defer func() {
		for i := len(undo) - 1; i >= 0 && err != nil; i-- {
			undo[i]()
		}
	}()
	s.grpcListener, err = config.listen(config.GRPCAddr)
	if err != nil {
		return nil, err
	}
	undo = append(undo, func() { s.grpcListener.Close() })
	s.httpListener, err = config.listen(config.HTTPAddr)
	if err != nil {
		return nil, err
	}
	undo = append(undo, func() { s.httpListener.Close() })
	if config.LocalURL && config.PublicURL == "" {
		config.PublicURL = "http://" + Reachable(s.HTTPAddr())
		s.config = config
	}
	s.replica, err = replica.Open(ctx, replica.Config{
		DatabaseURL: config.DatabaseURL, Keys: config.Keys, Secrets: config.Secrets, Limits: config.Limits, Log: s.log,
		Retain: config.Retain, PublicURL: config.PublicURL, Traces: config.Traces, FreezeOnTamper: config.FreezeOnTamper,
		RelayURL: config.RelayURL, RedisSenders: config.RedisSenders,
	})
	if err != nil {
		return nil, err
	}
	undo = append(undo, func() { s.replica.Close(ctx) })
	s.room = newRoom(s.replica.Authority.ShareOf)
	if err := s.listenForMetrics(); err != nil {
		return nil, err
	}
	undo = append(undo, func() { s.metrics.Close() })
	if err := s.startHTTP(ctx); err != nil {
		return nil, err
	}
	s.startGRPC()
	s.replica.Start()
	return s, nil
}

func (s *Server) startGRPC() {
	options := []grpc.ServerOption{
		grpc.MaxConcurrentStreams(maxStreams),
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.ConnectionTimeout(sendingTime(0)),
		grpc.NumStreamWorkers(streamWorkers),
		grpc.StaticStreamWindowSize(streamWindow), grpc.StaticConnWindowSize(connectionWindow),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 10 * time.Second, PermitWithoutStream: true}),
	}
	if s.config.TLS != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(s.config.TLS)))
	}
	if s.config.TLS != nil && s.config.TLS.ClientAuth != tls.NoClientCert {
		options = append(options, grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionAge: maxCertifiedAge}))
	}
	s.public = s.newGRPC(options...)
	grpc_health_v1.RegisterHealthServer(guarded{s.public, s}, health{replica: s.replica})
	reflection.Register(guarded{s.public, s})
	s.serve("gRPC", func() error { return s.public.Serve(s.grpcListener) })
}

func (s *Server) newGRPC(options ...grpc.ServerOption) *grpc.Server {
	if s.config.Traces != nil {
		options = append(options, grpc.StatsHandler(otelgrpc.NewServerHandler(
			otelgrpc.WithTracerProvider(s.config.Traces), otelgrpc.WithPropagators(telemetry.Propagator()), otelgrpc.WithFilter(filters.Not(filters.HealthCheck())))))
	}
	g := guarded{grpc.NewServer(append(options, grpc.InTapHandle(allowHangUp), grpc.ForceServerCodecV2(newCodec()))...), s}
	remitv1.RegisterIntentServiceServer(g, intentService{Server: s})
	remitv1.RegisterAuthorityServiceServer(g, authorityService{Server: s})
	remitv1.RegisterExchangeServiceServer(g, exchangeService{Server: s})
	remitv1.RegisterIdentityServiceServer(g, identityService{Server: s})
	remitv1.RegisterAuditServiceServer(g, auditService{Server: s})
	remitv1.RegisterReviewServiceServer(g, reviewService{Server: s})
	return g.Server
}

func (s *Server) serve(name string, serve func() error) {
	s.serving.Go(func() {
		if err := serve(); err != nil && !errors.Is(err, http.ErrServerClosed) && !errors.Is(err, grpc.ErrServerStopped) {
			s.log.Error("the "+name+" port has stopped", "error", err)
		}
	})
}

// GRPCAddr is the address of the gRPC port.
func (s *Server) GRPCAddr() string { return s.grpcListener.Addr().String() }

// HTTPAddr is the address of the HTTP port.
func (s *Server) HTTPAddr() string { return s.httpListener.Addr().String() }

// PublicURL is where people reach the HTTP port, if that is known.
func (s *Server) PublicURL() string { return s.config.PublicURL }

// Parts is what the server serves, for what its owner does without a token.
func (s *Server) Parts() *replica.Replica { return s.replica }

// Kernel is the part that carries intents.
func (s *Server) Kernel() *kernel.Kernel { return s.replica.Kernel }

// Shutdown refuses new work and waits for calls to end and for attempts that are out to be recorded.
// Once ctx is done it abandons the rest to other replicas, and says so.
func (s *Server) Shutdown(ctx context.Context) error {
	s.replica.Drain()
	stop := context.AfterFunc(ctx, func() {
		s.http.Close()
		s.public.Stop()
		s.inner.Stop()
	})
	defer stop()
	var stopping sync.WaitGroup
	stopping.Go(s.public.GracefulStop)
	stopping.Go(func() {
		_ = s.http.Shutdown(ctx)
		s.innerConn.Close()
		s.inner.GracefulStop()
	})
	stopping.Wait()
	s.metrics.Close()
	s.serving.Wait()
	s.replica.Close(ctx)
	return ctx.Err()
}
