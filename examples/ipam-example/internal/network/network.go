// Package network does the example's address arithmetic.
package network

import "net/netip"

// Gateway returns the address that a network sets aside for its router.
func Gateway(prefix netip.Prefix) netip.Addr {
	return prefix.Masked().Addr().Next()
}
