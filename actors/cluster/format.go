package cluster

import "flashsale/actors"

var _ actors.FormatPeers = (*Peers)(nil)

// Below implements actors.FormatPeers. A member that names no format reads the first.
func (p *Peers) Below(format int) (addresses []string) {
	for _, r := range p.view.Load().members {
		if max(1, r.Format) < format {
			addresses = append(addresses, r.Address)
		}
	}
	return addresses
}
