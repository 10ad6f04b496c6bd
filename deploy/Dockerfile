# From the repository's root: docker build -f deploy/Dockerfile -t remit .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
# With .git, from which Go takes the version.
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /remit ./cmd/remit

# The binary carries its own time zones, and needs nothing else but roots for TLS.
FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /remit /remit
USER 65532:65532
EXPOSE 7400 7401 7402
ENTRYPOINT ["/remit"]
CMD ["serve"]
