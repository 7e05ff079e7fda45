# Both bases are arguments, so that the image can also be built on a debootstrap root.
ARG GO_IMAGE=golang:1.26-bookworm
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=devel
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X kvet/bot.version=${VERSION}" -o /kvet ./cmd/kvet

FROM ${BASE_IMAGE}
RUN apt-get update \
 && apt-get install -y --no-install-recommends \
    bc binutils bison bubblewrap ca-certificates curl flex gcc git libc6-dev libelf-dev libssl-dev make perl python3 tini \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --home-dir /var/lib/kvet --create-home --shell /usr/sbin/nologin kvet
COPY --from=build /kvet /usr/bin/kvet
USER 10001
ENV HOME=/var/lib/kvet
WORKDIR /var/lib/kvet
VOLUME /var/lib/kvet
EXPOSE 8080
HEALTHCHECK --interval=30s --timeout=10s --start-period=30s CMD curl -fsS http://127.0.0.1:8080/healthz
# Each build leaves a process of bubblewrap for PID 1 to reap.
ENTRYPOINT ["tini", "--", "kvet"]
CMD ["serve", "--config", "/etc/kvet/kvet.toml"]
