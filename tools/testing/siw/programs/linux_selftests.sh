#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
#
# Linux's own selftests of rxe pass on this driver, unmodified.
#
# SIW_LINUX_SELFTESTS	the tools/testing/selftests of Linux 7.3 or later

RUNS_ON="rxe:stock"
source "$(dirname "$0")/../../selftests/rdma/siw/lib/lib.sh"

# The scripts load and unload rdma_rxe themselves, and Linux's has the same name. So they get an
# rdma tool that notes, for each link that it adds, whether that module stands on siw.
watch_links()
{
	mkdir "$SIW_TMP/bin"
	cat >"$SIW_TMP/bin/rdma" <<-EOF
		#!/bin/sh
		if [ "\$1 \$2" = "link add" ]; then
			[ -e /sys/module/siw/holders/rdma_rxe ] && echo ours || echo other
		fi >>$SIW_TMP/drivers
		exec $(command -v rdma) "\$@"
	EOF
	chmod +x "$SIW_TMP/bin/rdma"
	PATH=$SIW_TMP/bin:$PATH
}

# run_on ours|other SCRIPT: keeps the script's output in a file named after the driver, and its
# status in STATUS. Fails if the script used a wrong driver.
run_on()
{
	: >"$SIW_TMP/drivers"
	# Without udev, /dev/net/tun exists only while the module is loaded.
	modprobe tun || return
	in_netns "" "$2" &>"$SIW_TMP/$1"
	STATUS=$?
	prints "^$1\$" sort -u "$SIW_TMP/drivers"
}

# A script that skips itself as a whole has the status 4, and so fails here.
passed()
{
	cat "$SIW_TMP/ours"
	((STATUS == 0))
}

unload_rxe()
{
	[ ! -d /sys/module/rdma_rxe ] || modprobe -r rdma_rxe
}

# An RDMA core that is older than the scripts fails some cases with any driver. For example, that
# of Linux 6.12 does not let links in two namespaces have the same name.
linux_fails_too()
{
	local STATUS

	! printf '%s\n' 7.3 "$(uname -r)" | sort -CV || return
	grep "^not ok" "$SIW_TMP/ours" >"$SIW_TMP/failed" && unload_rxe &&
		modprobe --ignore-install rdma_rxe && run_on other "$1" && unload_rxe &&
		! grep -qvxFf "$SIW_TMP/other" "$SIW_TMP/failed"
}

[ "${SIW_SLOW-}" = 1 ] || tap_skip_all "slow: set SIW_SLOW=1"
must test -d "${SIW_LINUX_SELFTESTS-}/rdma"
module_load siw
watch_links
for script in "$SIW_LINUX_SELFTESTS"/rdma/rxe_*.sh; do
	must run_on ours "$script"
	if ((STATUS)) && linux_fails_too "$script"; then
		tap_skip "${script##*/}" "on this kernel, Linux's rxe fails each case that ours fails"
	else
		tap_case "${script##*/}" passed
	fi
done
tap_end
