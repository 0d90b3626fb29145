#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
#
# NVMe-oF: the kernel's host and target move verified data over a link.

source "$(dirname "$0")/lib.sh"
source "$(dirname "$0")/lib_nvme.sh"

# verify SIZE OPTION...: writes in random order, then reads back and checks.
verify()
{
	test -b "${NVME_DISK-}" &&
		on_client fio --name=verify --filename="$NVME_DISK" --direct=1 \
			--ioengine=libaio --iodepth=16 --rw=randwrite --thread \
			--verify=crc32c --verify_fatal=1 --verify_state_save=0 \
			--clocksource=clock_gettime --size="$1" "${@:2}"
}

same_at_both_ends()
{
	cmp "$NVME_BACKING" <(on_client dd if="${NVME_DISK-}" iflag=direct bs=1M)
}

siw_setup_local
nvme_target_setup 16M

tap_case "connect" nvme_connect
tap_case "fio, 512 B" verify 256k --bs=512
tap_case "fio, 4 KiB" verify 2M --bs=4k
tap_case "fio, 64 KiB" verify 8M --bs=64k
tap_case "fio, 1 MiB" verify 16M --bs=1M
tap_case "fio, 512 B to 1 MiB mixed" verify 16M --bsrange=512-1M
tap_slow_case "fio, deep queue" verify 16M --bsrange=512-128k --iodepth=128 \
	--loops=8
tap_case "the host reads what the target holds" same_at_both_ends
tap_case "disconnect" nvme_disconnect
tap_end
