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
  - local: [go, run, ./scripts/protoc-gen-openapi]
    out: proto
    strategy: all
    opt: [skip=remit.v1.TargetService, open=remit.v1.IdentityService.ListIssuers]
