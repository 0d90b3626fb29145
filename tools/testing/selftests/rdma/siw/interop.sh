#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
#
# This driver against another stack, on two machines. Both run this script, and
# keep in step over a TCP connection. A case passes only if it does at both ends.
#
# SIW_ROLE		"ours" on the machine with this driver, "peer" on the other
# SIW_TYPE		of the link: siw at both ends, or siw_roce and rxe
# SIW_NETDEV		the interface to add a link on
# SIW_LOCAL_ADDR	its IPv4 address
# SIW_REMOTE_ADDR	the other machine's

# Datagrams and atomics need it.
[ "${SIW_TYPE-}" != siw_roce ] || export SIW_PROVIDER=ours
source "$(dirname "$0")/lib.sh"
source "$(dirname "$0")/lib_nvme.sh"

LINK=siw_interop
CONTROL_PORT=18600
IPV4_GID='^0000:.*:ffff:.*'
LINK_LOCAL_GID='^fe80:.*'
HASTY_CLIENT="its second connect does not wait for so slow a server to listen"

port=$CONTROL_PORT
step=0

control_open()
{
	local address="TCP4:$SIW_REMOTE_ADDR:$CONTROL_PORT,retry=$SIW_WAIT"

	if [ "$SIW_ROLE" = ours ]; then
		address=TCP4-LISTEN:$CONTROL_PORT,reuseaddr,accept-timeout=$SIW_WAIT
		address+=,range=$SIW_REMOTE_ADDR/32
	fi
	must mkfifo "$SIW_TMP"/{said,heard}
	socat STDIO "$address,bind=$SIW_LOCAL_ADDR,nodelay" \
		<"$SIW_TMP/said" >"$SIW_TMP/heard" &
	control=$!
	exec {said}>"$SIW_TMP/said" {heard}<"$SIW_TMP/heard"
	defer control_close
}

# Lets the last word out before the test ends.
control_close()
{
	exec {said}>&-
	timeout "$SIW_WAIT" tail --pid="$control" --sleep-interval=0.1 -f /dev/null
}

# meet STATUS: waits for the other machine to get here, and succeeds if both
# bring 0. Once they are out of step, every meeting fails.
meet()
{
	local their_step their_status

	if ((step >= 0)) && (echo "$((step + 1)) $1" >&"$said") &&
		read -r -t $((2 * SIW_WAIT)) -u "$heard" their_step their_status &&
		[ "$their_step" = $((++step)) ]; then
		[ "$their_status" = 0 ] || echo "the other machine failed"
		[ "$1" = 0 ] && [ "$their_status" = 0 ]
	else
		step=-1
		echo "lost the other machine"
		return 1
	fi
}

# only_on ROLE COMMAND...: one machine runs the command, and both get its result.
only_on()
{
	[ "$1" != "$SIW_ROLE" ] || "${@:2}"
	meet $?
}

# across SERVER_ROLE SERVER CLIENT ARGUMENT...: calls one function on each
# machine, the client's once the server listens on $port.
across()
{
	local status pid

	port=$((port + 1))
	if [ "$1" = "$SIW_ROLE" ]; then
		"$2" "${@:4}" &
		pid=$!
		wait_for_listener $port $pid
		# The second meeting brings the client's result.
		{ meet $? && meet 0; } || pkill --parent $pid
		wait $pid
		status=$?
	elif meet 0; then
		"$3" "${@:4}"
		meet $?
		status=$?
	else
		status=1
	fi
	meet $status
}

# Each of these takes SIZE ROUNDS.
rping_server()
{
	on_server rping -s -V -a "$SIW_LOCAL_ADDR" -p $port -S "$1" -C "$2"
}

# rping can exit with 0 after an error, so see that the last round ran.
rping_client()
{
	on_client rping -c -v -V -a "$SIW_REMOTE_ADDR" -p $port -S "$1" -C "$2" \
		>"$SIW_TMP/client" &&
		grep -q "^ping data: rdma-ping-$(($2 - 1)):" "$SIW_TMP/client"
}

# perftest PROGRAM SIZE ITERATIONS OPTION...
perftest()
{
	local size=(--size "$2")

	[[ $1 != *atomic* ]] || size=()
	in_netns "" "$1" "${size[@]}" --iters "$3" --rdma_cm --CPU-freq \
		--ib-dev $LINK --port $port "${@:4}"
}

perftest_server()
{
	perftest "$@" --bind_source_ip "$SIW_LOCAL_ADDR"
}

perftest_client()
{
	perftest "$@" "$SIW_REMOTE_ADDR" >"$SIW_TMP/client" &&
		grep -E "^ *$2 +$3 " "$SIW_TMP/client"
}

# pingpong_server PROGRAM SIZE GID [ADDRESS]: -c has the server check the data.
pingpong_server()
{
	local gid

	gid=$(gid_index $LINK "$3") &&
		in_netns "" "$1" -d $LINK -g "$gid" -p $port -s "$2" -n 32 -c "${@:4}" \
			>"$SIW_TMP/pingpong" &&
		grep "^32 iters in" "$SIW_TMP/pingpong" && ! grep "invalid data" "$SIW_TMP/pingpong"
}

pingpong_client()
{
	pingpong_server "$@" "$SIW_REMOTE_ADDR"
}

# Writes blocks of 512 B to 256 KiB to the other machine's disk, and checks them.
nvme_write_and_verify()
{
	on_client fio --name=interop --filename="$NVME_DISK" --size=2M --thread \
		--rw=randwrite --bssplit=512/30:4k/40:64k/20:256k/10 --direct=1 \
		--ioengine=libaio --iodepth=16 --clocksource=clock_gettime \
		--verify=crc32c --verify_fatal=1 --verify_state_save=0 \
		--randseed=$step
}

# negotiated CRC: every connection of ours is plain iWARP, with that use of CRCs.
negotiated()
{
	local terms

	terms=$(rdma -dd resource show qp link $LINK |
		grep -Eo 'drv_(crc|extensions) [0-9]+' | sort -u | xargs)
	echo "negotiated: $terms"
	[ "$terms" = "drv_crc $1 drv_extensions 0" ]
}

# nvme_of HOST_ROLE CRC
nvme_of()
{
	SIW_SERVER_ADDR=$SIW_REMOTE_ADDR only_on "$1" nvme_connect &&
		{ on_roce || only_on ours negotiated "$2"; } &&
		only_on "$1" nvme_write_and_verify
	local status=$?

	only_on "$1" nvme_disconnect && return $status
}

no_errors_counted()
{
	local counters

	counters=$(rdma statistic show link $LINK/1) && echo "$counters" &&
		[[ $counters =~ crc_errors\ 0 ]] &&
		[[ ! $counters =~ (crc|protocol|access|length|handshake)_errors\ [1-9] ]] &&
		[[ ! $counters =~ malformed\ [1-9] ]]
}

[ -n "${SIW_ROLE-}" ] || tap_skip_all "needs two machines: set SIW_ROLE on each"
[[ $SIW_ROLE =~ ^(ours|peer)$ ]] || must false "SIW_ROLE is neither ours nor peer"
: "${SIW_NETDEV:?}" "${SIW_LOCAL_ADDR:?}" "${SIW_REMOTE_ADDR:?}"

siw_load
siw_link_add "" $LINK "$SIW_NETDEV"
SIW_SERVER_ADDR=$SIW_LOCAL_ADDR nvme_target_setup 2M
control_open
must meet 0

declare -A other=([ours]=peer [peer]=ours)
for server in peer ours; do
	way="${other[$server]} to $server"
	tap_case "$way: rping, 64 B" across $server rping_{server,client} 64 10
	tap_case "$way: rping, 65535 B" across $server rping_{server,client} 65535 5
	for program in ib_{send,write,read}_bw; do
		if [[ $server = ours && ${SIW_SMALL-} = 1 ]]; then
			tap_skip "$way: $program" "$HASTY_CLIENT"
			continue
		fi
		tap_case "$way: $program, 2 B" \
			across $server perftest_{server,client} "$program" 2 20
		tap_case "$way: $program, 128 KiB" \
			across $server perftest_{server,client} "$program" $((128 << 10)) 5
		tap_slow_case "$way: $program, 1 MiB" \
			across $server perftest_{server,client} "$program" $((1 << 20)) 5
	done
	for program in ib_{send,write,read}_lat; do
		tap_slow_case "$way: $program, 2 B" \
			across $server perftest_{server,client} "$program" 2 20
	done
	tap_case "$way: NVMe-oF" nvme_of "${other[$server]}" 0
	on_roce || continue
	for kind in rc:10000 uc:10000 ud:1000; do
		program=ibv_${kind%:*}_pingpong
		tap_case "$way: $program" \
			across $server pingpong_{server,client} "$program" "${kind#*:}" "$IPV4_GID"
	done
	tap_case "$way: ibv_rc_pingpong on IPv6" \
		across $server pingpong_{server,client} ibv_rc_pingpong 10000 "$LINK_LOCAL_GID"
	if [[ $server = ours && ${SIW_SMALL-} = 1 ]]; then
		tap_skip "$way: ib_atomic_bw" "$HASTY_CLIENT"
		continue
	fi
	for kind in FETCH_AND_ADD CMP_AND_SWAP; do
		tap_case "$way: ib_atomic_bw, $kind" \
			across $server perftest_{server,client} ib_atomic_bw 8 50 -A $kind
	done
done

on_roce || must only_on ours put /sys/class/infiniband/$LINK/settings/crc 1
for server in peer ours; do
	! on_roce || break
	way="${other[$server]} to $server, with CRC"
	tap_case "$way: rping" across $server rping_{server,client} 65535 5
	tap_case "$way: NVMe-oF" nvme_of "${other[$server]}" 1
done
tap_case "our link counted no error of the protocol" only_on ours no_errors_counted
tap_end
