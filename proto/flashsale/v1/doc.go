// Package flashsalev1 is the vocabulary that the actors, the projections and the gateway share: events, commands
// and views. All but a few helpers is generated from the schemas beside it.
package flashsalev1
