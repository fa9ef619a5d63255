# Build from the top of the repository: docker build -f deploy/Dockerfile .
FROM golang:1.26 AS build
WORKDIR /src
COPY . .
ARG MAIN=./cmd/peerlock
RUN CGO_ENABLED=0 go build -trimpath -o /peerlock $MAIN

FROM scratch
COPY --from=build /peerlock /usr/local/bin/peerlock
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/peerlock"]
