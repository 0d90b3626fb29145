#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
#
# iSER: open-iscsi logs in to the kernel's target, and moves verified data.

RUNS_ON="*:stock"
source "$(dirname "$0")/../lib/lib.sh"
source "$(dirname "$0")/../lib/inject.sh"
source "$(dirname "$0")/../lib/lio.sh"

TARGET=iqn.2003-01.org.linux-iscsi.siw-test:target
INITIATOR=iqn.2003-01.org.linux-iscsi.siw-test:initiator
# About as many commands as a session can have.
DEPTH=112
FAULTY_SESSIONS=16

node()
{
	on_client iscsiadm --mode node --targetname $TARGET --portal "$PORTAL" \
		--interface iser "$@"
}

login()
{
	node --login && wait_until lio_find_disk && lio_find_disk
}

logout()
{
	node --logout && ! lio_find_disk && wait_until queue_pairs_gone
}

logout_if_needed()
{
	! lio_find_disk || logout
}

# The path is slow until all commands have reached the target, whose send queue must
# then hold the WRITEs for every one of them.
deep_reads_on_slow_path()
{
	local refusal="failed to post RDMA res" before pid

	before=$(dmesg | grep -c "$refusal")
	tc qdisc add dev lo root tbf rate 40mbit burst 128k latency 50ms || return
	on_client fio --name=deep --filename="$LIO_DISK" --direct=1 --ioengine=libaio \
		--thread --clocksource=clock_gettime --rw=read --bs=512k --size=8m \
		--iodepth=16 --iodepth_batch_submit=16 --numjobs=$((DEPTH / 16)) &
	pid=$!
	wait_until busy_or_done $pid
	sleep 1
	tc qdisc delete dev lo root && wait $pid && (($(dmesg | grep -c "$refusal") <= before))
}

# Prints the disk of each session.
disks()
{
	grep -ls "^$LIO_MODEL" /sys/block/sd*/device/model | cut -d / -f 4
}

# has_disks COUNT
has_disks()
{
	(($(disks | wc -l) == $1))
}

# Each session verifies its own part of the LUN.
verify_on_all_disks()
{
	local part=$((256 * KIB)) disk pid pids=() status=0

	for disk in $(disks); do
		run_fio "/dev/$disk" $part --offset=$((${#pids[@]} * part)) --bsrange=512-16k &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do
		wait "$pid" || status=1
	done
	return $status
}

# Prints the number of each queue pair that works.
working_qps()
{
	rdma resource show qp link "$SIW_SERVER_LINK/1" type RC state RTS | grep -oP ' lqpn \K\d+'
}

all_logged_in()
{
	(($(grep -lx LOGGED_IN /sys/class/iscsi_session/*/state | wc -l) == FAULTY_SESSIONS &&
	  $(working_qps | wc -l) == 2 * FAULTY_SESSIONS))
}

# inject_into_sessions SEED: Linux's target can hang for good if its answer to a login fails. So
# each rule is held to a queue pair that has logged in, and spares the one that replaces it.
inject_into_sessions()
{
	local seed=$1 fault qp

	wait_until all_logged_in || return
	for qp in $(working_qps); do
		fault=${FAULT_KINDS[++seed % ${#FAULT_KINDS[@]}]}
		inject "$fault percent=2 seed=$seed link=$SIW_SERVER_LINK qp=$qp" || return
	done
}

# A session takes a second to log in again, and the others carry on meanwhile.
through_faults()
{
	local seed=${SIW_SEED:-$RANDOM} hits=0 disk

	echo "SIW_SEED=$seed"
	logout && node --op update --name node.session.nr_sessions --value $FAULTY_SESSIONS &&
		login && wait_until has_disks $FAULTY_SESSIONS || return
	for disk in $(disks); do
		# By default, a command fails for good once it has met five faults.
		wait_until test -b "/dev/$disk" &&
			put /sys/block/"$disk"/device/scsi_disk/*/max_retries -1 || return
	done
	for (( ; hits < SIW_FAULTS; seed += 2 * FAULTY_SESSIONS)); do
		inject_into_sessions "$seed" || return
		verify_on_all_disks &>"$SIW_TMP/round" || { cat "$SIW_TMP/round"; return 1; }
		((hits += $(injected)))
		inject clear || return
	done
	echo "$hits faults"
	wait_until all_logged_in
}

# busy_or_done PID
busy_or_done()
{
	local reads

	read -r reads _ <"/sys/block/${LIO_DISK##*/}/inflight"
	((reads >= DEPTH)) || [ ! -d "/proc/$1" ]
}

! pidof -q iscsid || tap_skip_all "another iscsid is running"
siw_setup_local
inject_setup
PORTAL=$SIW_SERVER_ADDR:3260
load_modules ib_isert ib_iser
lio_setup iscsi $TARGET
must put "$LIO_TPG/attrib/default_cmdsn_depth" 128
lio_allow $INITIATOR
must put "$LIO_TPG/attrib/authentication" 0

# A portal always listens for plain iSCSI too, on the TCP port that iWARP needs.
# That socket belongs to the namespace of whoever makes the portal.
must unshare --net mkdir "$LIO_TPG/np/$PORTAL"
defer checked rmdir "$LIO_TPG/np/$PORTAL"
must put "$LIO_TPG/np/$PORTAL/iser" 1
must put "$LIO_TPG/enable" 1

must put "$SIW_TMP/name" InitiatorName=$INITIATOR
must mkdir -p /run/lock
start_daemon iscsid --foreground --initiatorname "$SIW_TMP/name"
must wait_until prints ISCSIADM ss -Hlx
must node --op new >/dev/null
defer checked node --op delete
must node --op update --name node.session.queue_depth --value $DEPTH
must node --op update --name node.session.iscsi.DefaultTime2Wait --value 0
defer checked logout_if_needed

tap_case "log in" login
lio_data_cases
tap_case "$DEPTH reads of 512 KiB on a slow path" deep_reads_on_slow_path
[ -z "${SIW_FAULTS-}" ] || tap_case "seeded faults" through_faults
tap_case "log out" logout
tap_end
