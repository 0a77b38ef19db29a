package pgconfig_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/internal/pgconfig"
)

func TestAPasswordThatWouldSpillIsRefusedUnquoted(t *testing.T) {
	for _, password := range []string{
		"hunter2/x", "12/hunter2", "x@hunter2", "x@y/hunter2", "12?hunter2=x", "x@hunter2?y", "x@y#hunter2", "hunter2%", "x hunter2",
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
		"postgres://shop:a%40b@db1:5433,db2/sales":                "db1:5433,db2:5432",
		"postgres://shop:a%40b@db1,db2:5433,db3":                  "db1:5432,db2:5433,db3:5432",
		"postgres://shop:a%40b@[::1]:1,[::2],db3:3/sales":         "[::1]:1,[::2]:5432,db3:3",
		"postgres://shop:a%40b@%2Frun%2Fpostgresql:1/sales":       "/run/postgresql:1",
		"postgres:///sales?host=db1,db2&port=1&password=a@b":      "db1:1,db2:1",
	} {
		config, err := pgconfig.Parse(address)
		require.NoError(t, err, address)
		require.Equal(t, "a@b", config.ConnConfig.Password)
		require.Equal(t, servers, pgconfig.Servers(&config.ConnConfig.Config))
	}
}

func TestAPasswordThatPsqlTakesUnencodedIsReadWhole(t *testing.T) {
	for _, password := range []string{"12?hunter2", "12#hunter2", "a:b[c]^|"} {
		config, err := pgconfig.Parse("postgres://shop:" + password + "@db/sales")
		require.NoError(t, err, password)
		require.Equal(t, []string{password, "db"}, []string{config.ConnConfig.Password, config.ConnConfig.Host})
	}
}

func TestAMistakeIsNamedWithoutThePassword(t *testing.T) {
	for address, named := range map[string]string{
		"postgres://shop:hunter2@db1:x,db2/sales":                    "invalid port",
		"postgres://shop:hunter2/sales":                              "invalid port",
		"postgres://shop:hunter2@db/sales?host=a,b,c&port=1,2":       "2 port numbers to 3 hosts",
		"postgres://shop:hunter2@db/sales?target_session_attrs=any2": "target_session_attrs",
		"postgres://shop:hunter2@db/sales?pool_max_conns=0":          "pool_max_conns",
		"postgres://shop:hunter2%/sales":                             "percent-encode",
		"postgres://db/sales?password=x&hunter2":                     "percent-encode",
		"postgres://db?password=x@hunter2":                           "percent-encode",
		"host=db password=hunter2":                                   "postgres://",
	} {
		_, err := pgconfig.Parse(address)
		require.ErrorContains(t, err, named, address)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
