FROM golang:1.26-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=${VERSION}" -o /out/flashsale ./cmd/flashsale

# Alpine brings the public authorities' certificates, and wget for the health check.
FROM alpine:3.22
RUN adduser -S -D -H -u 10001 flashsale && mkdir /data && chown flashsale /data
COPY --from=build /out/flashsale /usr/local/bin/flashsale
USER 10001
WORKDIR /data
VOLUME /data
# Beyond loopback a node starts only with keys, such as FLASHSALE_ADMIN_KEYS.
ENV FLASHSALE_LISTEN=0.0.0.0:8080 FLASHSALE_DATA=/data
EXPOSE 8080
HEALTHCHECK --interval=5s --timeout=4s --start-period=60s \
    CMD ["wget", "-q", "-O", "/dev/null", "http://127.0.0.1:8080/readyz"]
ENTRYPOINT ["flashsale"]
CMD ["serve"]
