#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
#
# The driver's own provider on the siw that Linux had before, with the basic verbs.
#
# SIW_PEER_KO	that driver's module

RUNS_ON="siw:ours"
source "$(dirname "$0")/../../selftests/rdma/siw/lib/lib.sh"
source "$(dirname "$0")/../../selftests/rdma/siw/lib/perftest.sh"

ours_is_loaded()
{
	LD_DEBUG=bindings ibv_devinfo -v -d "$SIW_SERVER_LINK" &>"$SIW_TMP/devinfo" &&
		grep "$SIW_PROVIDER_PATH.*symbol .ibv_cmd_get_context" "$SIW_TMP/devinfo"
}

pings()
{
	local command=(rping -V -a "$SIW_SERVER_ADDR" -p $((++PORT)) -S 5000 -C 5)

	run_pair "$PORT" "${command[@]}" -s -- "${command[@]}" -c -v &&
		grep -q "^ping data: rdma-ping-4:" "$SIW_TMP/client"
}

[ -n "${SIW_PEER_KO-}" ] || tap_skip_all "needs the other driver: set SIW_PEER_KO"
[ "${SIW_SMALL-}" != 1 ] || tap_skip_all "the other driver is not built for a debug kernel"
[ ! -d /sys/module/siw ] || tap_skip_all "siw is loaded, and may be in use"
IFS=, read -ra needs < <(modinfo --field=depends "$SIW_PEER_KO")
must modprobe -a rdma_ucm "${needs[@]}"
must insmod "$SIW_PEER_KO"
defer checked rmmod siw
siw_setup_local
# That driver starts to watch a socket only after it has sent its MPA reply, and never reads a
# first message that comes in between. The delay keeps the client from being that quick.
must tc qdisc add dev lo root netem delay 100ms
defer checked tc qdisc delete dev lo root

tap_case "the provider opens the device" ours_is_loaded
tap_case "it offers no atomics" grep -E "atomic_cap:\s+ATOMIC_NONE" "$SIW_TMP/devinfo"
tap_case "SEND, READ and WRITE" pings
tap_case "inline data, in lists" perftest 64 ib_write_bw -R -s 64 -I 64 -l 8 -n 400
tap_end
