#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
#
# Replays the inputs that the fuzzer has made, under gcc's sanitizers.

source "$(dirname "$0")/lib.sh"
source "$(dirname "$0")/../fuzz/lib.sh"

must build replay
tap_case "the fuzzer's seeds replay" "$out/replay" "$out"/seeds/*
tap_end
