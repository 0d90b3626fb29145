/* SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause */
#ifndef SIW_FUZZ_TARGET_H
#define SIW_FUZZ_TARGET_H

/* Under the name that libFuzzer calls. */
int fuzz_one(const u8 *data, size_t size) asm("LLVMFuzzerTestOneInput");

#endif /* SIW_FUZZ_TARGET_H */
