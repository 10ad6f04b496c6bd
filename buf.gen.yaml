version: v2
plugins:
  - local: protoc-gen-go
    out: proto
    opt: paths=source_relative
  - local: protoc-gen-go-grpc
    out: proto
    opt: paths=source_relative
  - local: protoc-gen-grpc-gateway
    out: proto
    opt: [paths=source_relative, generate_unbound_methods=true]
  - local: [go, run, ./scripts/protoc-gen-clients]
    out: client
    strategy: all
