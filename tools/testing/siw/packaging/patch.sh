#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
#
# The series applies to the newest kernel, which builds after each patch, and in
# the end for several targets. No case prints a line of the code that the series
# removes, and that code is never compiled.

source "$(dirname "$0")/lib.sh"

DRIVER=drivers/infiniband/sw/siw
SELFTESTS=tools/testing/selftests/rdma/siw
ABI=include/uapi/rdma/siw-abi.h
TREE=/tmp/linux
COVER=/tmp/patches/0000-cover-letter.patch
MOST_ADDED_LINES=1650
EVERYTHING="RDMA_SIW_IWARP=y RDMA_SIW_DIRECT=y RDMA_SIW_ROCE=y RDMA_SIW_RXE=y"
X86_64="64BIT=y CC_IS_GCC=y IPV6=y NETFILTER=y KUNIT=y RDMA_SIW_KUNIT_TEST=y"
X86_64+=" INFINIBAND_ON_DEMAND_PAGING=y"
BUILT_IN="INFINIBAND=y INFINIBAND_USER_ACCESS=y RDMA_SIW=y"
I386="64BIT=n HIGHMEM=n IPV6=n INFINIBAND_ON_DEMAND_PAGING=n"

# The repository holds only the files that the series touches. It lies outside the
# tree, or else checkpatch would take those files for all of Linux.
tree_git()
{
	git -C $TREE --git-dir=/tmp/git --work-tree=$TREE \
		-c user.name=test -c user.email=test@example.org "$@"
}

start_repository()
{
	local file

	tree_git init --quiet || return
	tree_git apply --numstat "${PATCHES[@]}" | cut -f 3 | sort -u | while read -r file; do
		[ ! -e "$TREE/$file" ] || echo "$file"
	done | tree_git add --force --pathspec-from-file=- &&
		tree_git commit --quiet --message Linux
}

has_cover_letter()
{
	grep "^Subject: \[PATCH 0*/${#PATCHES[@]}\] RDMA/siw: " $COVER && ! grep -F '*** ' $COVER
}

patches_are_small()
{
	local patch added status=0

	for patch in "${PATCHES[@]}"; do
		added=$(tree_git apply --numstat "$patch" | awk '{ n += $1 } END { print n }')
		[ "$added" -le $MOST_ADDED_LINES ] || { echo "$patch adds $added lines"; status=1; }
	done
	return $status
}

refuses_a_stray_file()
{
	overlay "$PWD" /tmp/checkout
	touch /tmp/checkout/$DRIVER/stray.c
	! /tmp/checkout/tools/siw/mkpatch "$PRISTINE" /tmp/stray 2>/tmp/error &&
		grep "No patch .* has: $DRIVER/stray.c$" /tmp/error && [ ! -e /tmp/stray ]
}

leaves_only_our_driver()
{
	diff <(cd $TREE && find $DRIVER -type f | sort) \
		<(git -c safe.directory="$PWD" ls-files $DRIVER | grep -v /compat.h | sort) &&
		git -c safe.directory="$PWD" ls-files Documentation $DRIVER $ABI $SELFTESTS |
		grep -v /compat.h | xargs sha256sum | env -C $TREE sha256sum --check --quiet &&
		cmp $TREE/Kbuild "$PRISTINE/Kbuild" && cmp $TREE/Makefile "$PRISTINE/Makefile"
}

keeps_the_notice()
{
	grep -E 'Authors:|Copyright' "$PRISTINE/$ABI" >/tmp/notice &&
		grep -xFf /tmp/notice $TREE/$ABI | diff - /tmp/notice
}

hooks_itself_up()
{
	grep -x '   siw/index' $TREE/Documentation/infiniband/index.rst &&
		test -f $TREE/Documentation/infiniband/siw/index.rst &&
		grep -x 'TARGETS += rdma/siw' $TREE/tools/testing/selftests/Makefile &&
		sed -n '/^SOFT-IWARP/,/^$/p' $TREE/MAINTAINERS | diff - <(cat MAINTAINERS; echo)
}

# configure NAME OPTIONS MAKE-ARGUMENT...: sets FOLDER and KBUILD for a target.
# OPTIONS are further settings, such as "64BIT=y IPV6=n". All but the driver stays
# in the cache.
configure()
{
	local option options

	FOLDER=$PREPARED-$1
	KBUILD=(make -s "$JOBS" -C "$TREE" O="$FOLDER" W=1 "${@:3}")
	read -ra options <<<"$2"
	# The last setting of an option counts.
	printf 'CONFIG_%s\n' "${options[@]}" | cat tools/testing/siw/packaging/tiny.config - |
		grep ^CONFIG | tac | sort --stable --unique -t = -k 1,1 >/tmp/wanted
	"${KBUILD[@]}" KCONFIG_ALLCONFIG=/tmp/wanted allnoconfig && "${KBUILD[@]}" modules_prepare
}

is_configured()
{
	local option

	while read -r option; do
		case $option in
		*=n) ! grep "^${option%n}" "$FOLDER/.config" ;;
		*) grep -qx "$option" "$FOLDER/.config" ;;
		esac || { echo "the configuration lacks $option"; return 1; }
	done </tmp/wanted
}

# builds TARGET...: with W=1, and with no message at all.
builds()
{
	"${KBUILD[@]}" "$@" 2>&1 | tee /tmp/messages
	[ "${PIPESTATUS[0]}" = 0 ] && [ ! -s /tmp/messages ]
}

# No vmlinux is built, so modpost cannot say what is undefined. Look for the driver's
# own symbols, and for libgcc's helpers for 64-bit division, which the kernel lacks.
driver_builds()
{
	builds drivers/infiniband/sw/ &&
		llvm-nm --undefined-only "$FOLDER/$DRIVER/siw.o" >/tmp/symbols &&
		! grep -E 'siw_|__u?(div|mod|divmod)di[34]' /tmp/symbols
}

# compiles NAME OPTIONS MAKE-ARGUMENT...
compiles()
{
	configure "$@" && is_configured && driver_builds
}

# The link type rxe needs siw's initialization, so its own must come later.
compiles_built_in()
{
	local archive=$PREPARED-$1/$DRIVER/built-in.a

	configure "$@" && is_configured && builds drivers/infiniband/sw/ &&
		llvm-nm "$archive" >/tmp/symbols && grep " T siw_newlink_rxe$" /tmp/symbols &&
		prints "^siw_init6.siw_rxe_init6$" grep -oP '__initcall__.*_\Ksiw_\w+' /tmp/symbols
}

# The symbols that their module needs stay unresolved too.
make_selftests()
{
	env -u SIW_KSELFTEST make -s "$JOBS" -C $TREE/tools/testing/selftests TARGETS=rdma/siw \
		FORCE_TARGETS=1 USERCFLAGS=-Werror O="$PREPARED-x86_64" KDIR="$PREPARED-x86_64" \
		KBUILD_MODPOST_WARN=1
}

selftests_build()
{
	local source

	make_selftests || return
	for source in "$TREE/$SELFTESTS"/verbs/*.c; do
		source=${source##*/}
		test -x "$PREPARED-x86_64/kselftest/rdma/siw/verbs/${source%.c}" || return
	done
	prints "rdma/siw/verbs:rping.sh" env -u SIW_KSELFTEST \
		make -s -C $TREE/$SELFTESTS COLLECTION=rdma/siw emit_tests
}

# Builds only what the patch can have broken.
applies_and_builds()
{
	local objects

	tree_git am --quiet --whitespace=error "$1" || { tree_git am --abort; return 1; }
	tree_git diff-tree -r --name-only HEAD^ HEAD >/tmp/changed || return

	# Each patch that has more of the driver built changes its Kconfig.
	if grep -qx $DRIVER/Kconfig /tmp/changed && [ -e $TREE/$DRIVER/Kconfig ]; then
		configure i386 "$I386 $EVERYTHING" ARCH=i386 && driver_builds || return
	fi
	if grep -q '/Kconfig$' /tmp/changed; then
		configure x86_64 "$X86_64 $EVERYTHING" ARCH=x86_64 || return
	fi
	mapfile -t objects < <(sed -n '\,^drivers/infiniband/core/,s/\.c$/.o/p' /tmp/changed)
	[ ${#objects[@]} = 0 ] || builds "${objects[@]}" || return

	# Kbuild's .cmd files name every source and header that has been compiled.
	if grep -qE '^drivers/.*/(Kconfig|Makefile)$' /tmp/changed ||
		grep -rqsFf /tmp/changed --include='.*.cmd' "$FOLDER/$DRIVER"; then
		if [ -e $TREE/$DRIVER/Makefile ]; then
			driver_builds
		else
			builds drivers/infiniband/sw/
		fi || return
	fi
	if [ -e $TREE/$SELFTESTS/Makefile ] && grep -q ^$SELFTESTS /tmp/changed; then
		make_selftests
	fi
}

# checkpatch asks of every patch that adds or deletes a file whether MAINTAINERS needs
# updating, whatever that says. The last patch does so for the whole series.
passes_checkpatch()
{
	env -C $TREE scripts/checkpatch.pl --strict --no-signoff --terse --show-types \
		--ignore FILE_PATH_CHANGES $COVER "${PATCHES[@]}"
}

PRISTINE=$(tools/testing/siw/newest-tree) || exit
PREPARED=$SIW_BUILD/targets/${PRISTINE##*/}
overlay "$PRISTINE" $TREE
rm -rf "$PREPARED"-*/{"$DRIVER",kselftest}

must make -s patch KSRC="$PRISTINE" OUT=/tmp
mapfile -t PATCHES < <(printf '%s\n' /tmp/patches/*.patch | grep -vxF $COVER)
must start_repository
must configure x86_64 "$X86_64 $EVERYTHING" ARCH=x86_64

tap_case "the series has a cover letter" has_cover_letter
tap_case "no patch adds more than $MOST_ADDED_LINES lines" patches_are_small
tap_case "a file that is in no patch is refused" refuses_a_stray_file
for patch in "${PATCHES[@]}"; do
	tap_case "$(basename "$patch" .patch) applies and builds" applies_and_builds "$patch"
done
tap_case "those builds have covered every option of the driver" is_configured
tap_case "it leaves this driver alone in the folder, without compat.h" leaves_only_our_driver
tap_case "the ABI header keeps its authors' notice" keeps_the_notice
tap_case "it hooks up the manual, the selftests and MAINTAINERS" hooks_itself_up
tap_case "the selftests build in the tree" selftests_build
tap_case "gcc, x86-64, no RoCE, no direct connections" \
	compiles x86_64 "$X86_64 RDMA_SIW_IWARP=y RDMA_SIW_DIRECT=n RDMA_SIW_ROCE=n" ARCH=x86_64
tap_case "gcc, x86-64, no iWARP" \
	compiles x86_64 "$X86_64 RDMA_SIW_IWARP=n RDMA_SIW_ROCE=y" ARCH=x86_64
tap_case "gcc, 32-bit x86, no HIGHMEM, no IPv6, no paging on demand" \
	compiles i386 "$I386 $EVERYTHING" ARCH=i386
tap_case "gcc, x86-64, built into the kernel" compiles_built_in x86_64 \
	"$X86_64 $EVERYTHING RDMA_SIW_IWARP=n RDMA_SIW_DIRECT=n $BUILT_IN" ARCH=x86_64
tap_case "clang, arm64" \
	compiles arm64 "ARM64=y CC_IS_CLANG=y IPV6=y $EVERYTHING" ARCH=arm64 LLVM=1
tap_case "each patch passes checkpatch --strict --no-signoff" passes_checkpatch
tap_end
