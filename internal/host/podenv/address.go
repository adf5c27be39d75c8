package podenv

import "net"

// ipFor returns an IP address for the name or address at which the cluster reaches this machine. A name such as
// host.docker.internal leads somewhere only inside the cluster, whereas both pods and controllers on the host reach the
// machine's own address on its network. With no network, loopback at least serves the latter.
func ipFor(address string, own []net.IP) string {
	if net.ParseIP(address) != nil {
		return address
	}
	for _, ip := range own {
		if ip.To4() != nil && ip.IsGlobalUnicast() && address != "localhost" {
			return ip.String()
		}
	}
	return "127.0.0.1"
}

// ownAddresses returns the addresses of this machine's interfaces that are in use, except tunnels such as a VPN's.
func ownAddresses() (own []net.IP) {
	interfaces, _ := net.Interfaces() // Without them there is still loopback.
	for _, each := range interfaces {
		if each.Flags&net.FlagRunning == 0 || each.Flags&net.FlagPointToPoint != 0 {
			continue
		}
		addresses, _ := each.Addrs()
		for _, address := range addresses {
			if network, isIP := address.(*net.IPNet); isIP {
				own = append(own, network.IP)
			}
		}
	}
	return own
}
