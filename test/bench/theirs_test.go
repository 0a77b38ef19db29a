package bench

import (
	"testing"

	"github.com/stretchr/testify/require"

	"flashsale/gateway/client"
	"flashsale/test/bench/rival"
	"flashsale/test/rig/pgrig"
)

func ceiling(c crowd) entrant {
	return entrant{"a handler that does nothing", func(b *testing.B) figures {
		f := c.figures(c.rush(b, rival.ServeNothing(b)))
		f[soldRate] = f[answerRate]
		return f
	}}
}

// against has a rival serve the crowd, and checks what was counted against what it has stored.
func (c crowd) against(b *testing.B, front rival.Front, design rival.Design) (figures, tally) {
	t := c.rush(b, front.Serve(b, design))
	orders, err := design.Orders(b.Context())
	require.NoError(b, err)
	c.checkStored(b, t, orders, 1)
	if c.pays {
		paid, err := design.(*rival.Lua).Payments(b.Context())
		require.NoError(b, err)
		require.GreaterOrEqual(b, paid, c.sold(t), "more were counted than are paid for")
	}
	f := c.figures(t)
	f[settledRate] = f[soldRate]
	return f, t
}

func theirs(name string, front rival.Front, c crowd, start func(*testing.B) rival.Design) entrant {
	return entrant{name, func(b *testing.B) figures {
		f, _ := c.against(b, front, start(b))
		return f
	}}
}

// luaWith gives Redis the crowd's sales, each with the stock of these terms.
func luaWith(b *testing.B, c crowd, terms client.Terms) rival.Design {
	stock := map[string]int64{}
	for _, item := range terms.Items {
		stock[item.ID] = item.Stock
	}
	if terms.Items == nil {
		stock[rival.OnlyItem] = terms.Stock
	}
	return rival.RedisLua(b, c.saleIDs(), stock)
}

func postgres(name string, c crowd, guard rival.Guard) entrant {
	return theirs(name, rival.Front{}, c, func(b *testing.B) rival.Design {
		return rival.Postgres(b, pgrig.Start(b, pgrig.Durable()).Database(b), plenty, guard)
	})
}
