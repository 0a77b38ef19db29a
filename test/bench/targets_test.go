package bench

import "testing"

// A load's crowd has 1,000 connections, and buys from one sale on the embedded stores, unless it says otherwise.
var targets = []load{
	{name: "sales/1", want: figures{soldRate: 1.2}},
	{name: "sales/10", crowd: crowd{sales: 10}, want: figures{soldRate: 1.4}},
	{name: "sales/100", crowd: crowd{sales: 100}, want: figures{soldRate: 1.8}},
	{name: "sales/1000", crowd: crowd{sales: 1000}, want: figures{soldRate: 2.3}},
	{name: "sales/1000-just-opened", crowd: crowd{sales: 1000}, justOpened: true, want: figures{soldRate: 2.3}},

	{name: "connections/1", crowd: crowd{connections: 1, seconds: 1}, want: figures{median: 1}},
	{name: "connections/8", crowd: crowd{connections: 8}, want: figures{soldRate: 1.6}},
	{name: "connections/64", crowd: crowd{connections: 64}, want: figures{soldRate: 2.8}},
	{name: "connections/256", crowd: crowd{connections: 256}, want: figures{soldRate: 2}},

	{name: "kinds/batches", crowd: crowd{batch: 500, connections: 16}, want: figures{soldRate: 1.4, settledRate: 1.5}},
	{name: "kinds/buy-and-pay", crowd: crowd{pays: true}, want: figures{soldRate: 1.2}},
	{name: "kinds/browser", crowd: crowd{items: 12, lines: 1}, browsers: true, want: figures{soldRate: 1.3}},
	// wrk takes seconds over the handshakes of 1,000 connections.
	{name: "kinds/https-100-connections", crowd: crowd{connections: 100}, https: true, want: figures{soldRate: 1}},

	{name: "postgres/64-connections", stores: onPostgres, crowd: crowd{connections: 64}, want: figures{soldRate: 1.5}},
	{name: "postgres/100-sales", stores: onPostgres, crowd: crowd{sales: 100}, want: figures{soldRate: 1.5}},
	{name: "postgres/three-nodes", stores: threeNodes, want: figures{soldRate: 1.2}},

	{name: "double/1-sale", stores: onDouble, want: figures{soldRate: 1.45}},
	{name: "double/100-sales", stores: onDouble, crowd: crowd{sales: 100}, want: figures{soldRate: 2.4, cpuPerSale: 0.5}},
	{name: "double/64-connections", stores: onDouble, crowd: crowd{connections: 64}, want: figures{soldRate: 1.7}},
	{name: "double/8-connections", stores: onDouble, crowd: crowd{connections: 8}, want: figures{soldRate: 1.3}},
	{name: "double/1000-just-opened", stores: onDouble, crowd: crowd{sales: 1000, seconds: 4}, justOpened: true, want: figures{soldRate: 3}},

	{name: "slow-disk/64-connections", slowDisk: true, crowd: crowd{connections: 64}, want: figures{soldRate: 1}},
	{name: "slow-disk/100-sales", slowDisk: true, crowd: crowd{sales: 100}, want: figures{soldRate: 1}},

	{name: "long/1-sale", long: true, want: figures{settledRate: 1.2}},
	{name: "long/100-sales", long: true, crowd: crowd{sales: 100}, want: figures{settledRate: 1.8}},
}

// Nothing is tuned to these, so they show whether the targets' gains hold elsewhere.
var untuned = []load{
	{name: "skewed", crowd: crowd{sales: 300, skewed: true, connections: 400}, want: figures{soldRate: 1}},
	{name: "carts-and-reads", crowd: crowd{sales: 5, items: 24, lines: 3, reads: 2, connections: 150}, want: figures{answerRate: 1}},
	{name: "losers-come-and-go", crowd: crowd{sales: 20, visit: 10, connections: 500}, scarce: 100, want: figures{answerRate: 1}},
}

func BenchmarkTargets(b *testing.B) {
	for _, l := range targets {
		b.Run(l.name, l.compare)
	}
	compareCosts(b)
}

func BenchmarkUntuned(b *testing.B) {
	for _, l := range untuned {
		b.Run(l.name, l.compare)
	}
}
