# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
# shellcheck shell=bash
#
# Faults on request. Source lib.sh and set the links up first.

FAULTS=/sys/kernel/debug/siw/faults
FAULT_KINDS=("send loc_prot_err" "send retry_exc_err" "send rem_access_err"
	     "recv loc_prot_err" "recv loc_len_err")

# inject LINE...
inject()
{
	printf '%s\n' "$@" >$FAULTS
}

# Removes the rules when the test ends.
inject_setup()
{
	must test -w $FAULTS
	defer checked inject clear
}

# Prints the hits of all rules together.
injected()
{
	awk -F hits= '{ sum += $2 } END { print sum + 0 }' $FAULTS
}

# survives_faults COMMAND...: repeats a command that verifies data, while both ends of its
# connections fail at random. SIW_FAULTS is the number of faults, and SIW_SEED their seed.
survives_faults()
{
	local wanted=${SIW_FAULTS:-10} seed=${SIW_SEED:-$RANDOM} status=0 fault

	echo "SIW_SEED=$seed"
	for fault in "${FAULT_KINDS[@]}"; do
		inject "$fault percent=0.1 seed=$((++seed)) link=$SIW_SERVER_LINK" || return
	done
	while ((!status && $(injected) < wanted)); do
		"$@" >"$SIW_TMP/round" 2>&1 || status=1
	done
	cat "$SIW_TMP/round" $FAULTS
	inject clear && return $status
}
