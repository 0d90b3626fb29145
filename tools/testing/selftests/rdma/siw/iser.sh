#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
#
# iSER: open-iscsi logs in to the kernel's target, and moves verified data.

source "$(dirname "$0")/lib.sh"
source "$(dirname "$0")/lib_lio.sh"

TARGET=iqn.2003-01.org.linux-iscsi.siw-test:target
INITIATOR=iqn.2003-01.org.linux-iscsi.siw-test:initiator

node()
{
	on_client iscsiadm --mode node --targetname $TARGET --portal "$PORTAL" \
		--interface iser "$@"
}

login()
{
	node --login && wait_until lio_find_disk
}

logout()
{
	node --logout && ! lio_find_disk && wait_until queue_pairs_gone
}

logout_if_needed()
{
	! lio_find_disk || logout
}

! pidof -q iscsid || tap_skip_all "another iscsid is running"
siw_setup_local
PORTAL=$SIW_SERVER_ADDR:3260
load_modules ib_isert ib_iser
lio_setup iscsi $TARGET
lio_allow $INITIATOR
must put "$LIO_TPG/attrib/authentication" 0

# A portal always listens for plain iSCSI too, on the TCP port that iWARP needs.
# That socket belongs to the namespace of whoever makes the portal.
must unshare --net mkdir "$LIO_TPG/np/$PORTAL"
defer rmdir "$LIO_TPG/np/$PORTAL"
must put "$LIO_TPG/np/$PORTAL/iser" 1
must put "$LIO_TPG/enable" 1

must put "$SIW_TMP/name" InitiatorName=$INITIATOR
must mkdir -p /run/lock
start_daemon iscsid --foreground --initiatorname "$SIW_TMP/name"
must wait_until prints ISCSIADM ss -Hlx
must node --op new >/dev/null
defer node --op delete
defer logout_if_needed

tap_case "log in" login
lio_data_cases
tap_case "log out" logout
tap_end
