#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
#
# Transfers are exact between hosts that accept only IPsec from each other.

RUNS_ON="*:stock"
source "$(dirname "$0")/../lib/lib.sh"

# An AES key and its salt.
KEY=0x0123456789abcdef0123456789abcdef01234567

# protect SIDE OWN_ADDRESS PEER_ADDRESS: with ESP in transport mode. Neighbour discovery is exempt.
protect()
{
	"on_$1" ip -batch - <<-EOF
		xfrm state add src $2 dst $3 proto esp spi 256 aead rfc4106(gcm(aes)) $KEY 128
		xfrm state add src $3 dst $2 proto esp spi 256 aead rfc4106(gcm(aes)) $KEY 128
		xfrm policy add src $2 dst $3 proto ipv6-icmp dir out
		xfrm policy add src $3 dst $2 proto ipv6-icmp dir in
		xfrm policy add src $2 dst $3 dir out priority 1 tmpl proto esp
		xfrm policy add src $3 dst $2 dir in priority 1 tmpl proto esp
	EOF
}

# transfers SERVER_ADDRESS CLIENT_ADDRESS
transfers()
{
	protect server "$1" "$2" && protect client "$2" "$1" &&
		SIW_SERVER_ADDR=$1 SIW_CLIENT_ADDR=$2 run_program verbs/transfer scatter_gather &&
		prints ' [1-9][0-9]{4,}\(bytes\)' on_server ip -s xfrm state list src "$2"
}

siw_setup
tap_case "IPv4" transfers "$SIW_SERVER_ADDR" "$SIW_CLIENT_ADDR"
tap_case "IPv6" transfers "$SIW_SERVER_ADDR6" "$SIW_CLIENT_ADDR6"
tap_end
