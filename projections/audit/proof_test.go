package audit_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/events"
	"flashsale/projections/audit"
	"flashsale/projections/proof"
)

func requireSameFromProof(t *testing.T, log []events.Recorded, want audit.Verdict) {
	t.Helper()
	var file bytes.Buffer
	writer, err := proof.NewWriter(&file, want.SaleID)
	require.NoError(t, err)
	for _, e := range log {
		require.NoError(t, writer.Write(e))
	}
	_, err = writer.Finish()
	require.NoError(t, err)

	lines := bytes.Split(bytes.TrimSpace(file.Bytes()), []byte("\n"))
	reader, err := proof.NewReader(lines[0])
	require.NoError(t, err)
	verifier := audit.NewProofVerifier(reader.SaleID)
	for _, line := range lines[1:] {
		require.NoError(t, reader.Read(line, verifier.Apply))
	}
	_, err = reader.Finish()
	require.NoError(t, err)
	got, err := verifier.Verdict()
	require.NoError(t, err)

	// A proof has fewer events, and its ids end in zeros.
	blank := func(id *string) { *id = (*id)[:len(*id)-16] + "0000000000000000" }
	want.Events = got.Events
	for _, item := range want.Items {
		for i := range item.Served {
			blank(&item.Served[i].ReservationID)
		}
	}
	for _, cancelled := range [][]audit.Cancelled{want.LeftAfterDraw, want.CancelledWins} {
		for i := range cancelled {
			blank(&cancelled[i].ReservationID)
		}
	}
	require.Equal(t, want, got)
}
