package auth

import (
	"bytes"
	"net/netip"
	"strings"
)

// LocalHost reports whether a Host header names this machine in a way that no outside DNS server can.
// An open node answers no other, since a page could point its own name at 127.0.0.1.
func LocalHost(header []byte) bool {
	if colon := bytes.LastIndexByte(header, ':'); colon > bytes.LastIndexByte(header, ']') {
		header = header[:colon]
	}
	if string(header) == "127.0.0.1" || string(header) == "localhost" {
		return true // Without allocating.
	}
	name := strings.TrimSuffix(strings.ToLower(string(header)), ".")
	if name == "localhost" || strings.HasSuffix(name, ".localhost") {
		return true
	}
	address, err := netip.ParseAddr(strings.Trim(name, "[]"))
	return err == nil && address.IsLoopback()
}

// CrossOrigin reports whether the Origin and Sec-Fetch-Site headers show a browser acting for another origin's page.
func CrossOrigin(host, origin, fetchSite []byte) bool {
	if len(fetchSite) > 0 && string(fetchSite) != "same-origin" && string(fetchSite) != "none" {
		return true
	}
	_, originHost, _ := bytes.Cut(origin, []byte("://"))
	return len(origin) > 0 && !bytes.EqualFold(originHost, host)
}

// proxyHeaders are how the names begin of the headers that proxies, tunnels and CDNs add.
var proxyHeaders = [][]byte{
	[]byte("X-Forwarded"), []byte("Forwarded"), []byte("Via:"), []byte("X-Real-IP:"), []byte("X-Client-IP:"),
	[]byte("True-Client-IP:"), []byte("CF-Connecting-IP:"), []byte("X-Original-"), []byte("X-Envoy-"),
}

// Forwarded reports whether a request's header lines show that it came through a proxy.
func Forwarded(headers []byte) bool {
	const lowerCase = 0x20
	for line := range bytes.Lines(headers) {
		for _, name := range proxyHeaders {
			// Comparing the first letter alone settles nearly every line.
			if line[0]|lowerCase == name[0]|lowerCase && len(line) >= len(name) && bytes.EqualFold(line[:len(name)], name) {
				return true
			}
		}
	}
	return false
}
