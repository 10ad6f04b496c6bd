package client_test

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"os"
	"path/filepath"
	"testing"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/cli"
	"github.com/remit/remit/internal/tests/pgtest"
)

var devTokens map[string]string

// TestMain runs `remit dev` for the examples. The tests have installations of their own.
func TestMain(m *testing.M) {
	data, err := os.MkdirTemp("", "remit-client-")
	check(err)
	ctx, cancel := context.WithCancel(context.Background())
	announcement, stdout := io.Pipe()
	go func() {
		defer stdout.Close()
		cli.Run(ctx, []string{"dev", "--json", "--data", data, "--grpc-addr", "127.0.0.1:0", "--http-addr", "127.0.0.1:0"}, nil, stdout, os.Stderr)
	}()
	var dev struct{ GRPC string }
	check(json.NewDecoder(announcement).Decode(&dev))
	tokens, err := os.ReadFile(filepath.Join(data, "tokens.json"))
	check(err)
	check(json.Unmarshal(tokens, &devTokens))
	check(os.Setenv("REMIT_ADDR", dev.GRPC))
	check(os.Setenv("REMIT_TOKEN", devTokens["payer"]))

	pgtest.Main(runner(func() int {
		defer os.RemoveAll(data)
		defer io.Copy(io.Discard, announcement) //nolint:errcheck // it only waits for dev to end
		defer cancel()
		return m.Run()
	}))
}

type runner func() int

func (r runner) Run() int { return r() }

func signIn(principal string) *client.Client {
	c, err := client.New(client.Config{Addr: os.Getenv("REMIT_ADDR"), Token: devTokens[principal]})
	check(err)
	return c
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
