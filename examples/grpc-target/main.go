// Grpc-target is a small target for Remit: it gives customers store credit, and keeps its books in a file.
//
//	export CREDITS_TOKEN=choose-a-token
//	go run ./examples/grpc-target -books credits.jsonl &
//	remit dev examples/grpc-target/bundle
package main

import (
	"context"
	"crypto/subtle"
	"errors"
	"flag"
	"log"
	"net"
	"os"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func main() {
	address := flag.String("addr", "127.0.0.1:7500", "where to listen, in plain text")
	path := flag.String("books", "credits.jsonl", "the file that holds the books")
	flag.Parse()
	log.Fatal(run(*address, *path, os.Getenv("CREDITS_TOKEN")))
}

func run(address, path, token string) error {
	if token == "" {
		return errors.New("set CREDITS_TOKEN, here and for Remit")
	}
	books, err := openBooks(path)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	log.Printf("listening on %s", listener.Addr())
	return newServer(books, token).Serve(listener)
}

// newServer lets in only Remit: an agent that could call the target itself would need no grant.
func newServer(b *books, token string) *grpc.Server {
	server := grpc.NewServer(grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		given := strings.Join(metadata.ValueFromIncomingContext(ctx, "authorization"), ",")
		if subtle.ConstantTimeCompare([]byte(given), []byte("Bearer "+token)) != 1 {
			return nil, status.Error(codes.Unauthenticated, "wrong or missing bearer token")
		}
		return next(ctx, request)
	}))
	remitv1.RegisterTargetServiceServer(server, &target{books: b})
	return server
}
