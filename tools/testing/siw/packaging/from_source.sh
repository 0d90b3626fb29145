#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
#
# make && make install, in a fresh clone of what is committed.

source "$(dirname "$0")/lib_system.sh"

# make_in_clone KERNEL ARGUMENT...
make_in_clone()
{
	in_system make -C "/root/siw-$1" "KDIR=/lib/modules/$(release_of "$1")/build" "${@:2}"
}

clone_and_install()
{
	in_system git config --global safe.directory '*' &&
		in_system git clone --quiet /src "/root/siw-$1" &&
		make_in_clone "$1" "$JOBS" && make_in_clone "$1" install &&
		! in_system git -C "/root/siw-$1" status --porcelain | grep .
}

install_over_linux_siw()
{
	add_linux_siw "$1" && make_in_clone "$1" install && guest_gets ours "$1"
}

uninstall()
{
	make_in_clone "$1" uninstall && guest_gets linux "$1"
}

on_each_kernel "it builds and installs, and the clone stays clean" clone_and_install
on_each_kernel "adding a link loads it, and rping works" guest_gets ours
on_each_kernel "it takes precedence over Linux's siw" install_over_linux_siw
on_each_kernel "make uninstall restores Linux's siw" uninstall
tap_end
