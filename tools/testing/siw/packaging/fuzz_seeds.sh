#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
#
# Replays the inputs that the fuzzer has made, under gcc's sanitizers, and plays
# a race that is too narrow for a stress test.

source "$(dirname "$0")/lib.sh"
source "$(dirname "$0")/../fuzz/lib.sh"

must build replay
tap_case "the fuzzer's seeds replay" "$out/replay" "$out"/seeds/*
must build doorbell
tap_case "a request whose doorbell was left out is found" "$out/doorbell"
tap_end
