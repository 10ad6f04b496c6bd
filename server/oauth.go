package server

import (
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/remit/remit/internal/identity"
)

// resourceMetadata is the document of RFC 9728, from which an MCP client learns where to sign in.
type resourceMetadata struct {
	Resource      string   `json:"resource"`
	Name          string   `json:"resource_name"`
	Providers     []string `json:"authorization_servers"`
	Scopes        []string `json:"scopes_supported,omitempty"`
	BearerMethods []string `json:"bearer_methods_supported"`
}

// routeResourceMetadata serves one document at both of the places where clients look for it.
func (s *Server) routeResourceMetadata(mux *http.ServeMux) {
	for _, path := range []string{identity.MetadataPath, identity.MetadataPath + "/mcp"} {
		mux.HandleFunc("GET "+path, s.serveResourceMetadata)
		mux.HandleFunc("OPTIONS "+path, func(w http.ResponseWriter, _ *http.Request) {
			allowAnyPage(w.Header())
			w.WriteHeader(http.StatusNoContent)
		})
	}
}

// allowAnyPage lets a page of any site read an answer that is public.
func allowAnyPage(header http.Header) {
	header.Set("Access-Control-Allow-Origin", "*")
	header.Set("Access-Control-Allow-Headers", "*")
}

func (s *Server) serveResourceMetadata(w http.ResponseWriter, r *http.Request) {
	allowAnyPage(w.Header())
	w.Header().Set("Cache-Control", "no-store")
	// Strangers wait here for the database, so they take of the strangers' room.
	tab, err := s.room.open.Begin(identity.MetadataPath, callCost)
	if err != nil {
		w.Header().Set("Retry-After", "1")
		http.Error(w, "too many clients are asking where to sign in; try again", http.StatusTooManyRequests)
		return
	}
	defer tab.Close()
	if s.replica.Authority.Sync(r.Context()) != nil {
		http.Error(w, "the active bundle cannot be read; try again", http.StatusServiceUnavailable)
		return
	}
	resource, err := s.mcpResource(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(resourceMetadata{
		Resource: resource.URL, Name: "Remit", Providers: resource.Providers, Scopes: resource.Scopes, BearerMethods: []string{"header"},
	})
}

func (s *Server) mcpResource(r *http.Request) (identity.Resource, error) {
	return identity.MCPResource(s.replica.Authority.Bundle().Issuers, s.config.PublicURL, r.Host)
}

// challenge is the WWW-Authenticate of a request that /mcp does not sign in.
func (s *Server) challenge(r *http.Request) string {
	challenge := `Bearer realm="remit"`
	resource, err := s.mcpResource(r)
	if err != nil {
		return challenge
	}
	if r.Header.Get("Authorization") != "" {
		challenge += `, error="invalid_token"`
	}
	return fmt.Sprintf("%s, resource_metadata=%q", challenge, resource.MetadataURL)
}
