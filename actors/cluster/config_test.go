package cluster

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSettingsAsPeopleWriteThem(t *testing.T) {
	c, err := Config{
		Etcd: []string{" one:2379, http://ann:secret@two/ ", "", "[::1]:99"}, Listen: ":7000", Advertise: "fd00::1",
		Lease: 2500 * time.Millisecond, Insecure: true,
	}.normalized()
	require.NoError(t, err)
	assert.Equal(t, []string{"http://one:2379", "http://two:2379", "http://[::1]:99"}, c.Etcd)
	assert.Equal(t, []string{"ann", "secret", "[fd00::1]:7000", "flashsale"}, []string{c.EtcdUser, c.EtcdPassword, c.Advertise, c.Name})
	assert.Equal(t, 3*time.Second, c.Lease)
}

func TestBadSettingsAreNamed(t *testing.T) {
	for _, c := range []struct {
		want   string
		change func(*Config)
	}{
		{"needs --etcd", func(c *Config) { c.Etcd = []string{" "} }},
		{"endpoint 2 is not", func(c *Config) { c.Etcd = append(c.Etcd, "http://ann:sec/ret@two") }},
		{"must be https", func(c *Config) { c.Etcd = []string{"https://one", "http://two"} }},
		{"must be https", func(c *Config) { c.Etcd, c.EtcdCAFile = []string{"http://one"}, "ca.pem" }},
		{"--etcd-user and --etcd-password", func(c *Config) { c.EtcdPassword = "sec" }},
		{"--etcd-cert and --etcd-key", func(c *Config) { c.EtcdCertFile = "node.pem" }},
		{"--cluster-listen HOST:PORT", func(c *Config) { c.Listen = "7000" }},
		{"set --cluster-advertise", func(c *Config) { c.Listen = "0.0.0.0:7000" }},
		{"is not HOST or HOST:PORT", func(c *Config) { c.Advertise = "http://node:7000" }},
		{"a port other than 0", func(c *Config) { c.Listen, c.Advertise = "127.0.0.1:0", "localhost" }},
		{"mutual TLS", func(c *Config) { c.Listen, c.Advertise = ":7000", "localhost" }},
		{"mutual TLS", func(c *Config) { c.Advertise = "node1" }},
		{"go together", func(c *Config) { c.CAFile = "ca.pem" }},
		{"--cluster-cert missing.pem", func(c *Config) { c.CertFile, c.KeyFile, c.CAFile = "missing.pem", "key", "ca" }},
		{"--etcd-ca: config_test.go holds no PEM", func(c *Config) { c.EtcdCAFile = "config_test.go" }},
		{"--cluster-name", func(c *Config) { c.Name = "a/b" }},
		{"--cluster-lease", func(c *Config) { c.Lease = time.Second }},
	} {
		config := Config{Etcd: []string{"127.0.0.1:2379"}, Listen: "127.0.0.1:7000"}
		c.change(&config)
		_, err := New(config)
		require.ErrorContains(t, err, c.want)
		assert.NotContains(t, err.Error(), "ann:sec")
	}
}
