package pgconfig_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/internal/pgconfig"
)

func TestAPasswordThatWouldSpillIsRefusedUnquoted(t *testing.T) {
	for _, password := range []string{
		"hunter2/x", "12/hunter2", "x@hunter2", "x@y/hunter2", "12?hunter2", "12?hunter2=x", "x@hunter2?y", "12#hunter2", "hunter2%", "x hunter2",
	} {
		_, err := pgconfig.Parse("postgres://shop:" + password + "@127.0.0.1:5432/sales")
		require.ErrorContains(t, err, "percent-encode", password)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestUsualAddressesAreRead(t *testing.T) {
	for address, servers := range map[string]string{
		"postgres://shop:a%40b@127.0.0.1:1/sales":                 "127.0.0.1:1",
		"postgresql://127.0.0.1:1/sales?user=shop@x&password=a@b": "127.0.0.1:1",
		"postgres://shop:a%40b@127.0.0.1:1,127.0.0.1:2/sales":     "127.0.0.1:1,127.0.0.1:2",
	} {
		config, err := pgconfig.Parse(address)
		require.NoError(t, err, address)
		require.Equal(t, "a@b", config.ConnConfig.Password)
		require.Equal(t, servers, pgconfig.Servers(&config.ConnConfig.Config))
	}
}
