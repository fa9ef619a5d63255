version: v2
plugins:
  - local: protoc-gen-go
    out: .
    opt: module=github.com/peerlock/peerlock/internal/format/pb
  - local: protoc-gen-go-grpc
    out: .
    opt: module=github.com/peerlock/peerlock/internal/format/pb
