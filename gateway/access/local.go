package access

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
