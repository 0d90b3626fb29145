/* SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause */
#ifndef SIW_OPCODE_H
#define SIW_OPCODE_H

#include "siw.h"

/* Who posts to a ring. */
enum siw_poster {
	SIW_STOCK = BIT(0),		/* a process */
	SIW_EXTENDED = BIT(1),		/* a process with SIW_CTX_EXTENDED */
	SIW_KERNEL = BIT(2),
};

/* What not every peer can do. The values are on the wire. */
enum siw_feature {
	SIW_FEATURE_ATOMICS = BIT(0),
	SIW_FEATURE_WRITE_IMM = BIT(1),
	SIW_FEATURE_SEND_IMM = BIT(2),
};

struct siw_opcode_def {
	const char *name;
	enum ib_wc_opcode wc_opcode;
	u8 posters;		/* enum siw_poster */
	u8 feature;		/* enum siw_feature */
	bool local:1;		/* it changes a key, and sends nothing */
	bool remote:1;		/* it names memory of the peer */
	bool reads:1;		/* it waits for data, which fills its SGEs */
	bool writes:1;		/* its data goes to the memory that it names */
	bool atomic:1;
	bool immediate:1;
};

extern const struct siw_opcode_def siw_opcodes[SIW_NUM_OPCODES];
extern const enum ib_wc_status siw_wc_status[SIW_NUM_WC_STATUS];

#endif /* SIW_OPCODE_H */
