#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
#
# rping checks the data of a SEND, a READ and a WRITE in every round.

source "$(dirname "$0")/lib.sh"

PORT=7174

# ping_pong ADDRESS SIZE ROUNDS
ping_pong()
{
	local options=(-V -a "$1" -p $((++PORT)) -S "$2" -C "$3")

	# rping can exit with 0 after an error, so see that the last round ran.
	run_pair $PORT rping -s "${options[@]}" -- rping -c -v "${options[@]}" |
		cut -c -100
	[ "${PIPESTATUS[0]}" = 0 ] &&
		grep -q "^ping data: rdma-ping-$(($3 - 1)):" "$SIW_TMP/client"
}

siw_setup
tap_case "IPv4, 64 B" ping_pong "$SIW_SERVER_ADDR" 64 100
tap_case "IPv4, 65535 B" ping_pong "$SIW_SERVER_ADDR" 65535 10
tap_case "IPv6, 4001 B" ping_pong "$SIW_SERVER_ADDR6" 4001 10
tap_slow_case "IPv4, 10000 rounds" ping_pong "$SIW_SERVER_ADDR" 100 10000

siw_link_add "$SIW_SERVER_NETNS" siw_lo lo
SIW_CLIENT_NETNS=$SIW_SERVER_NETNS
tap_case "IPv4 on lo" ping_pong 127.0.0.1 65535 10
tap_case "IPv6 on lo" ping_pong ::1 64 10
tap_end
