version: v2
plugins:
  - local: protoc-gen-go
    out: .
    opt: module=github.com/peerlock/peerlock/internal/format/admin
  - local: protoc-gen-go-grpc
    out: .
    opt: module=github.com/peerlock/peerlock/internal/format/admin
