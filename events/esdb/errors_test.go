package esdb_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/events/esdb"
	"flashsale/test/rig"
	"flashsale/test/rig/esdbdouble"
)

func TestARefusedConnectionSaysWhatToChange(t *testing.T) {
	double, caFile := esdbdouble.StartSecure(t)
	host, trust := "@"+double.Address(0), "?tlsCaFile="+caFile
	for url, want := range map[string]string{
		esdbdouble.Clerk + host + trust:        "$admins",
		double.Address(0) + trust:              "USER:PASSWORD@",
		"admin:not-changeit" + host + trust:    "check the user and the password",
		esdbdouble.Admin + host + "?tls=false": "remove tls=false",
		esdbdouble.Admin + host:                "tlsCaFile",
		esdbdouble.Start(t).Address(0):         "add tls=false",
	} {
		for _, scheme := range []string{"esdb://", "esdb+discover://"} {
			_, err := esdb.Open(t.Context(), scheme+url)
			require.ErrorContains(t, err, want)
			require.NotContains(t, err.Error(), "changeit")
			require.NotContains(t, err.Error(), "ErrorCode")
		}
	}
	for _, scheme := range []string{"esdb://", "esdb+discover://"} {
		open(t, scheme+esdbdouble.Admin+host+trust)
	}
}

func TestATimeoutIsReportedInTheServersWords(t *testing.T) {
	double := esdbdouble.Start(t)
	store := open(t, double.URL())
	double.Inject(esdbdouble.AbortedUnwritten, 1)
	require.EqualError(t, events.Commit(t.Context(), store, segment, events.NoStream, purchases(1), events.Guard{}),
		"append to EventStoreDB at "+double.Address(0)+": Aborted: Timeout")
}

func TestAnAppendThatTheServerRejectsIsBad(t *testing.T) {
	double := esdbdouble.Start(t)
	store := open(t, double.URL())
	for limit, count := range map[int]int{10: 1, 100: 2000, 5000: 2000} {
		double.SetMaxAppendSize(limit)
		err := events.Commit(t.Context(), store, segment, events.NoStream, purchases(count), events.Guard{})
		require.ErrorIs(t, err, events.ErrBadAppend)
		require.ErrorContains(t, err, "MaximumAppendSizeExceeded")
		require.NotContains(t, err.Error(), "ErrorCode")
	}
	require.Empty(t, readAll(t, store))
}

func TestAChangedPasswordFailsOpenConnectionsUntilItIsPutBack(t *testing.T) {
	double, caFile := esdbdouble.StartSecure(t)
	store := open(t, "esdb://"+esdbdouble.Admin+"@"+double.Address(0)+"?tlsCaFile="+caFile)
	require.NoError(t, events.Commit(t.Context(), store, segment, events.NoStream, purchases(1), events.Guard{}))
	double.ChangePassword(true)
	_, err := store.Head(t.Context(), segment)
	require.ErrorContains(t, err, "check the user and the password")
	// The server would go on taking appends on the open call, whose user it has checked once.
	next := purchases(1)
	require.ErrorContains(t, events.Commit(t.Context(), store, segment, 0, next, events.Guard{}), "check the user and the password")
	double.ChangePassword(false)
	require.NoError(t, events.Commit(t.Context(), store, segment, 0, next, events.Guard{}))
}

func TestAVersionThatTheClientCannotReadIsNamed(t *testing.T) {
	rig.Slow(t)
	double := esdbdouble.Start(t)
	double.SetVersion("24.10.0-prerelease")
	_, err := esdb.Open(t.Context(), double.URL())
	require.ErrorContains(t, err, "server version")
	require.ErrorContains(t, err, "0-prerelease")
}
