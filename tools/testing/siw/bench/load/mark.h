/* SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause */
/* Two x86 instructions that do nothing, by which the profiler finds the measured run. */
#ifndef SIW_BENCH_MARK_H
#define SIW_BENCH_MARK_H

#define MARK_START	0x0177697300841f0f
#define MARK_STOP	0x0277697300841f0f

#ifdef __x86_64__
#define mark(code) ({ asm volatile(".quad %P0" : : "n"(code) : "memory"); })
#else
#define mark(code) ((void)(code))
#endif

#endif
