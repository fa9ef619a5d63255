#!/bin/sh
# Regenerates this package, or the one at the relative path $1. It builds its tools outside the module,
# so that go.mod stays free of them.
# Set BUF to the path of an installed buf 1.66 to save building it.
set -eu
cd "$(dirname "$0")/${1:-.}"
GOBIN=$(mktemp -d)
trap 'rm -r "$GOBIN"' EXIT
export GOBIN PATH="$GOBIN:$PATH"
go install google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12
go install google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2
[ -n "${BUF:-}" ] || go install github.com/bufbuild/buf/cmd/buf@v1.66.0
"${BUF:-buf}" generate
