package projections

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	pb "flashsale/proto/flashsale/v1"
)

func (s *site) findings(v *Views, sales ...string) (text string) {
	for _, sale := range sales {
		for _, f := range s.audit(v, sale).GetFindings() {
			text += fmt.Sprintf("%s: %s: %s\n", f.GetCheck(), f.GetSubject(), f.GetDetail())
		}
	}
	return text
}

func TestAuditNamesInventedAndUnreadableRowsWhereverTheyLie(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		s.create("a", 1)
		s.create("b", 1)
		id := s.buy("a", &pb.Purchase{UserId: "ada", Quantity: 1})
		s.flush()
		const digits = "00000000070000000000000007"
		invent := func(sale string, number int64) []string {
			key := number<<40 | 7<<8
			return []string{
				fmt.Sprintf(`INSERT INTO orders (key, nonce, user_id, quantity, status, reference, created_at_us, expires_at_us)
					VALUES (%d, 7, 'eve', 1, 2, '', 1, 0)`, key),
				fmt.Sprintf(`INSERT INTO order_rows VALUES (%d, 1, now(), NULL, '%s.%s', '%[2]s', 'eve', 'confirmed', '')`, key, sale, digits),
			}
		}
		v := s.start()
		for _, c := range []struct {
			damage         []string
			audited, named string
		}{
			{invent("ghost", 99), "b", digits},
			{invent("ghost", 0), "a", digits},
			{invent("ghost", -5), "a", digits},
			{[]string{invent("a", 1)[0], invent("a", 99)[1]}, "a", "order a." + digits},
			{[]string{`INSERT INTO order_sales VALUES (3, 'ghost')`}, "b", "sale ghost"},
			{[]string{`DELETE FROM order_statuses`, `UPDATE order_rows SET status = ''`}, "a", "order " + id},
			{[]string{`DELETE FROM order_buyers`, `UPDATE order_rows SET key = key + 256`}, "a", "order " + id},
			{[]string{`UPDATE order_buyers SET entries = CAST(x'00' || entries AS BLOB)`, `UPDATE order_rows SET key = 5`}, "a", "order " + id},
			{[]string{
				`UPDATE orders SET status = 1 << 40`, `ALTER TABLE order_rows ALTER quantity DROP NOT NULL; UPDATE order_rows SET quantity = NULL`,
			}, "a", "cannot be read"},
		} {
			s.verify(v)
			s.exec(c.damage...)
			require.Contains(t, s.findings(v, c.audited), c.named, c.damage)
			require.NoError(t, v.Rebuild(t.Context(), "orders"))
		}
		s.verify(v)
	})
}

func TestAuditReportsWhatAViewThatIsBehindKeepsItFromComparing(t *testing.T) {
	t.Parallel()
	s := newSite(t, sharedPostgres(t).Database(t))
	s.open("a", 0)
	s.open("quiet", 0)
	v := s.start()
	s.verify(v)
	require.Zero(t, s.audit(v, "a").GetUncompared())

	obstacle, err := s.sql().BeginTx(t.Context(), nil)
	require.NoError(t, err)
	_, err = obstacle.ExecContext(t.Context(), `LOCK TABLE order_rows IN SHARE MODE`)
	require.NoError(t, err)
	s.buy("a", &pb.Purchase{UserId: "ada", Quantity: 1})
	s.flush()
	slow := s.audit(v, "a")
	require.Empty(t, slow.GetFindings())
	require.EqualValues(t, 1, slow.GetUncompared())
	require.NoError(t, obstacle.Rollback())
	s.verify(v)

	s.exec(`ALTER TABLE order_rows ADD CONSTRAINT obstacle CHECK (false) NOT VALID;
		ALTER TABLE stock_rows ADD CONSTRAINT obstacle CHECK (false) NOT VALID`)
	s.buy("a", &pb.Purchase{UserId: "bob", Quantity: 1})
	s.flush()
	awaitStatus(t, v, "orders", saying("obstacle"))
	awaitStatus(t, v, "stock", saying("obstacle"))
	findings := s.findings(v, "a", "quiet")
	require.Contains(t, findings, "order_table: orders of a: the last 1 of 3 events were not compared")
	require.Contains(t, findings, "stock_table: stock of a: the last 1 of 3 events were not compared")
	require.Equal(t, 2, strings.Count(findings, "\n"))
}
