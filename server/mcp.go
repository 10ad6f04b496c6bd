package server

import (
	"net/http"

	"google.golang.org/grpc/metadata"

	"github.com/remit/remit/server/mcp"
)

// mcpHandler serves /mcp. Of a request, only its Authorization header and its certificate reach the API.
func (s *Server) mcpHandler() http.Handler {
	return mcp.Handler(s.innerConn, func(r *http.Request) metadata.MD {
		return metadata.Join(forwardCertificate(r.Context(), r), metadata.MD{"authorization": r.Header.Values("Authorization")})
	})
}
