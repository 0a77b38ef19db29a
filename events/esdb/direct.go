package esdb

import (
	"net/url"

	"google.golang.org/grpc/resolver"
)

// gRPC sends every connection through HTTPS_PROXY, which operators set for webhooks, and the client takes no dial option
// to stop that. But gRPC exempts a target named localhost. So the client is given such a target, with the server's
// address in its query, and this resolver finds the server there.
type directResolver struct{}

var _ resolver.AuthorityOverrider = directResolver{}

func init() {
	resolver.Register(directResolver{})
}

// directTarget is a gRPC target that reaches an address without a proxy.
func directTarget(address string) string {
	return directResolver{}.Scheme() + ":///localhost?" + url.Values{"address": {address}}.Encode()
}

func (directResolver) Scheme() string { return "flashsale-direct" }

// OverrideAuthority has the server's certificate checked against the address, and not against localhost.
func (directResolver) OverrideAuthority(target resolver.Target) string {
	return target.URL.Query().Get("address")
}

func (d directResolver) Build(target resolver.Target, conn resolver.ClientConn, options resolver.BuildOptions) (resolver.Resolver, error) {
	server := url.URL{Scheme: "dns", Path: "/" + d.OverrideAuthority(target)}
	return resolver.Get(server.Scheme).Build(resolver.Target{URL: server}, conn, options)
}
