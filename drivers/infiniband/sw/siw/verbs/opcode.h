/* SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause */
#ifndef SIW_OPCODE_H
#define SIW_OPCODE_H

#include "siw.h"

struct siw_opcode_def {
	const char *name;
	enum ib_wc_opcode wc_opcode;
	bool user:1;		/* a process may post it */
	bool kernel:1;		/* a kernel client may */
	bool local:1;		/* it changes a key, and sends nothing */
	bool remote:1;		/* it names memory of the peer */
	bool reads:1;		/* it waits for data, which fills its SGEs */
};

extern const struct siw_opcode_def siw_opcodes[SIW_NUM_OPCODES];
extern const enum ib_wc_status siw_wc_status[SIW_NUM_WC_STATUS];

#endif /* SIW_OPCODE_H */
