# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
# shellcheck shell=bash

here=$(dirname "${BASH_SOURCE[0]}")
out=$SIW_BUILD/fuzz

# seed_file TARGET: where its seeds are checked in, below $here.
seed_file()
{
	case $1 in
	iwarp) echo seeds.txt ;;
	*) echo "$1/seeds.txt" ;;
	esac
}

# unpack TARGET: puts its seeds in $out/TARGET/seeds.
unpack()
{
	local line count=0

	rm -rf "$out/$1/seeds"
	mkdir -p "$out/$1/seeds"
	while read -r line; do
		count=$((count + 1))
		base64 -d <<<"$line" >"$out/$1/seeds/$count" || return
	done < <(grep -v '^#' "$here/$(seed_file "$1")")
}

build()
{
	make -s -C "$here" OUTPUT="$out" "$out/$1"
}
