# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
# shellcheck shell=bash

here=$(dirname "${BASH_SOURCE[0]}")
out=$SIW_BUILD/fuzz

# build PROGRAM: also unpacks the seeds, in $out/seeds.
build()
{
	local line count=0

	rm -rf "$out/seeds"
	mkdir -p "$out/seeds"
	while read -r line; do
		count=$((count + 1))
		base64 -d <<<"$line" >"$out/seeds/$count" || return
	done < <(grep -v '^#' "$here/seeds.txt")
	make -s -C "$here" OUTPUT="$out" "$out/$1"
}
