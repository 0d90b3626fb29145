/* SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause */
#ifndef SIW_DIRECT_H
#define SIW_DIRECT_H

#include "conn.h"

#ifdef CONFIG_RDMA_SIW_DIRECT
int siw_direct_connect(struct siw_qp *qp, const struct ib_qp_attr *attr);
void siw_direct_accept(struct siw_conn *conn);
void siw_direct_finish(struct siw_qp *qp);
#else
#define siw_direct_connect NULL

static inline void siw_direct_accept(struct siw_conn *conn)
{
}

static inline void siw_direct_finish(struct siw_qp *qp)
{
}
#endif

#endif /* SIW_DIRECT_H */
