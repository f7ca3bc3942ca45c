package serve

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	"github.com/turnlog/turnlog/relay"
)

// RelayFlags are the flags of the relay.
type RelayFlags struct {
	RelayURL         string   `group:"Relay" name:"relay-url" placeholder:"URL" help:"The server's address in invitations, if not the one that the owner uses."`
	RelayTokenRate   int      `group:"Relay" default:"600" placeholder:"N" help:"Requests in 60 s for each relay token (${default})."`
	RelayAddressRate int      `group:"Relay" default:"60" placeholder:"N" help:"Requests in 60 s for each address without credentials (${default})."`
	RelayRedeemRate  int      `group:"Relay" default:"10" placeholder:"N" help:"Redemptions in 60 s for each address (${default})."`
	TrustedProxy     []string `group:"Relay" placeholder:"ADDR" help:"Believe the X-Forwarded-For and -Proto of this IP address or CIDR range."`
}

func (f RelayFlags) relayOptions() (relay.Options, error) {
	opts := relay.Options{PublicURL: f.RelayURL, TokenRate: f.RelayTokenRate, AddressRate: f.RelayAddressRate, RedeemRate: f.RelayRedeemRate}
	if min(opts.TokenRate, opts.AddressRate, opts.RedeemRate) < 1 {
		return opts, errors.New("--relay-token-rate, --relay-address-rate and --relay-redeem-rate must be 1 or more")
	}
	if u, err := url.Parse(f.RelayURL); f.RelayURL != "" && (err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https")) {
		return opts, errors.New("--relay-url must be an address such as https://turnlog.example.com")
	}
	for _, proxy := range f.TrustedProxy {
		proxy = strings.TrimSpace(proxy)
		prefix, err := netip.ParsePrefix(proxy)
		if addr, addrErr := netip.ParseAddr(proxy); addrErr == nil {
			prefix, err = addr.Unmap().Prefix(addr.Unmap().BitLen())
		}
		if err != nil {
			return opts, fmt.Errorf("--trusted-proxy: %q is not an IP address or a range such as 10.0.0.0/8", proxy)
		}
		opts.TrustedProxies = append(opts.TrustedProxies, prefix)
	}
	return opts, nil
}
