#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
#
# The same seeded sequences of verbs calls, good and bad, give the same results, completions and
# memory on Linux's rxe and on ours, except as rxe_differences.txt says. The logs of both are
# left in $SIW_OUT. Nothing else may run on the machine: see settle() in rxe_calls/main.c.
#
# SIW_SEED	the seed of the first sequence of each kind (1)
# SIW_SEQUENCES	how many of each kind to run (20; slow: 400, which crashes Linux 6.12's rxe)

RUNS_ON="rxe:stock"
source "$(dirname "$0")/lib/both_drivers.sh"

KINDS=(objects states traffic windows queues)
LOGS=${SIW_OUT:-$SIW_TMP}/rxe_calls

[ "${SIW_SLOW-}" != 1 ] || : "${SIW_SEQUENCES:=400}"
: "${SIW_SEED:=1}" "${SIW_SEQUENCES:=20}"

record()
{
	local kind

	for kind in "${KINDS[@]}"; do
		run_program programs/rxe_calls $LINK "$kind" "$SIW_SEED" "$SIW_SEQUENCES" \
			>"$LOGS-$kind-$1.log" || return
	done
}

compare()
{
	python3 -B "$(dirname "$0")/rxe_compare.py" "$LOGS-$1"-{linux,rxe}.log >"$SIW_TMP/summary"
	local status=$?

	sed 's/^/# /' "$SIW_TMP/summary" >&"$tap"
	return $status
}

# settle() would miss work that is on its way to another processor.
for cpu in /sys/devices/system/cpu/cpu[1-9]*/online; do
	grep -qsx 1 "$cpu" || continue
	must sh -c "echo 0 >$cpu"
	defer checked sh -c "echo 1 >$cpu"
done
exec {tap}>&1
for driver in linux rxe; do
	must on_driver $driver record $driver
done
for kind in "${KINDS[@]}"; do
	tap_case "$kind" compare "$kind"
done
tap_end
