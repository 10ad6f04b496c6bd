package server

import (
	"fmt"
	"net"
	"net/http"
	"time"
)

// listenForMetrics opens the metrics port, if there is to be one. It takes no token and shows no
// intent, so it may be plain text on any address.
func (s *Server) listenForMetrics() (err error) {
	if s.config.MetricsAddr == "" {
		return nil
	}
	s.metricsListener, err = net.Listen("tcp", s.config.MetricsAddr)
	if err != nil {
		return fmt.Errorf("listening for metrics: %w", err)
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", s.replica.Metrics.Handler())
	s.metrics.Handler = mux
	s.metrics.ReadHeaderTimeout = 10 * time.Second
	s.metrics.MaxHeaderBytes = maxHeaderBytes
	s.serve("metrics", func() error { return s.metrics.Serve(s.metricsListener) })
	return nil
}

// MetricsAddr is the address of the metrics port, or empty.
func (s *Server) MetricsAddr() string {
	if s.metricsListener == nil {
		return ""
	}
	return s.metricsListener.Addr().String()
}
