/* SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause */
#ifndef SIW_ROCE_TRANSPORT_H
#define SIW_ROCE_TRANSPORT_H

#include "siw.h"

#ifdef CONFIG_RDMA_SIW_ROCE
extern const struct siw_transport siw_roce;

int siw_roce_init(void);
void siw_roce_exit(void);
#else
static inline int siw_roce_init(void)
{
	return 0;
}

static inline void siw_roce_exit(void)
{
}
#endif

#endif /* SIW_ROCE_TRANSPORT_H */
