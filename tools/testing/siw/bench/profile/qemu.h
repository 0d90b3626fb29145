/* SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause */
/* Debian does not ship <qemu-plugin.h>. This much of version 4 is enough. */
#ifndef SIW_BENCH_QEMU_H
#define SIW_BENCH_QEMU_H

#include <stddef.h>
#include <stdint.h>

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*call)(uint64_t id, void *tb));
void qemu_plugin_register_vcpu_tb_exec_cb(void *tb, void (*call)(unsigned int cpu, void *data),
					  int flags, void *data);
size_t qemu_plugin_tb_n_insns(const void *tb);
uint64_t qemu_plugin_tb_vaddr(const void *tb);
void *qemu_plugin_tb_get_insn(const void *tb, size_t index);
size_t qemu_plugin_insn_data(const void *insn, void *bytes, size_t size);

#endif
