#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
#
# The life of the DKMS package, in a system that has no checkout of its own.

source "$(dirname "$0")/lib_system.sh"

VERSION=$(sed -n 's/^Version: //p' debian/driver/control)

# add_mock_kernel RELEASE OPTION...
add_mock_kernel()
{
	local build=$SYSTEM/usr/lib/modules/$1/build

	mock_headers "$build" "${1%-*}" &&
		printf 'CONFIG_%s=y\n' "${@:2}" >"$build/.config" &&
		touch "$SYSTEM/boot/vmlinuz-$1"
}

install_package()
{
	make driver-deb OUT=$SYSTEM/root &&
		in_system unshare --mount sh -ec "umount -l /src /cache
			dpkg --install /root/siw-dkms_${VERSION}_all.deb"
}

# skips RELEASE: the hook that a new kernel's package runs succeeds, and builds
# nothing.
skips()
{
	in_system /etc/kernel/postinst.d/dkms "$1" 2>&1 | tee "$SIW_TMP/hook"
	[ "${PIPESTATUS[0]}" = 0 ] && grep -q BUILD_EXCLUSIVE "$SIW_TMP/hook" &&
		! prints "built|installed" in_system dkms status -k "$1"
}

# DKMS keeps what it has built, so this compiles nothing.
install_over_linux_siw()
{
	local module=("siw/$VERSION" -k "$(release_of "$1")")

	in_system dkms uninstall --no-depmod "${module[@]}" && add_linux_siw "$1" &&
		in_system dkms install "${module[@]}" && guest_gets ours "$1"
}

remove_package()
{
	in_system dpkg --remove siw-dkms &&
		! find $SYSTEM/usr/src $SYSTEM/var/lib/dkms $SYSTEM/usr/lib/modules/*/updates \
			-name 'siw*' ! -name siw-abi.h | grep .
}

# By default DKMS starts with the running kernel, which here is the host's.
echo autoinstall_all_kernels=yes >$SYSTEM/etc/dkms/framework.conf.d/all.conf
must add_mock_kernel 6.11.9-old INFINIBAND_ADDR_TRANS INFINIBAND_VIRT_DMA
must add_mock_kernel 6.12.0-highmem INFINIBAND_ADDR_TRANS

tap_case "the package installs" install_package
tap_case "a kernel that is too old is skipped" skips 6.11.9-old
tap_case "a kernel with HIGHMEM is skipped" skips 6.12.0-highmem
on_each_kernel "adding a link loads it, and rping works" guest_gets ours
on_each_kernel "it takes precedence over Linux's siw" install_over_linux_siw
tap_case "removal leaves nothing behind" remove_package
on_each_kernel "removal restores Linux's siw" guest_gets linux
tap_end
