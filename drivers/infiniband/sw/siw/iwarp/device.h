/* SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause */
/* What iWARP adds to the device and the QP of the verbs core. */
#ifndef SIW_IWARP_DEVICE_H
#define SIW_IWARP_DEVICE_H

#include "verbs/transport.h"

#define SIW_MAX_GIDS	16
#define SIW_MIN_FPDU	128
#define SIW_MAX_FPDU	SZ_64K

struct siw_attempt;
struct siw_conn;

enum siw_iw_counter {
	SIW_IW_CONNECTIONS = SIW_FIRST_TRANSPORT_COUNTER,
	SIW_IW_TERMINATES_SENT,
	SIW_IW_TERMINATES_RECEIVED,
	SIW_IW_NUM_COUNTERS
};

/* Each connection copies the settings when it is created. The manual describes them. */
struct siw_iw_settings {
	u32 crc;
	u32 mpa_revision;
	u32 peer_to_peer;
	u32 extensions;
	u32 rfc7306;
	u32 direct_port;
	u32 max_fpdu;
	u32 connect_timeout_ms;
	u32 recv_timeout_ms;
	u32 close_timeout_ms;
	u32 peer_timeout_ms;
};

struct siw_iw_dev {
	struct siw_device base;
	struct siw_iw_settings settings;

	struct xarray conns;		/* all connections of the device, by ID */
	u32 next_conn;			/* where the search for a free ID starts */
	atomic_t lingering;		/* see SIW_MAX_LINGERING */

	struct mutex gids_lock;		/* nests in the lock of the RDMA core's GID cache */
	union ib_gid gids[SIW_MAX_GIDS];
};

/* The QP lock protects all fields. siw_stream_poll() also reads @conn under RCU. */
struct siw_iw_qp {
	struct siw_qp base;
	struct siw_conn __rcu *conn;

	/* For a direct QP, which ibv_modify_qp() connects with no connection manager. */
	struct siw_attempt *attempt;	/* set while the QP is connecting */
	bool direct;
	bool peer_lost;			/* the next request fails with RETRY_EXC_ERR */
	ktime_t fails_at;		/* when it does, or 0 if there is no request yet */
	u8 sgid_index;
	u32 dest_qpn;
	union ib_gid dgid;
};

/* settings.c */
extern const struct siw_iw_settings siw_iw_default_settings;
extern const struct attribute_group siw_iw_settings_group;

static inline struct siw_iw_dev *to_siw_iw_dev(struct siw_device *dev)
{
	return container_of(dev, struct siw_iw_dev, base);
}

static inline struct siw_iw_qp *to_siw_iw_qp(struct siw_qp *qp)
{
	return container_of(qp, struct siw_iw_qp, base);
}

/* Return the QP's connection, or NULL. The QP lock must be held. */
static inline struct siw_conn *siw_qp_conn(struct siw_qp *qp)
{
	return rcu_dereference_protected(to_siw_iw_qp(qp)->conn, siw_qp_lock_is_held(qp));
}

static inline void siw_qp_set_conn(struct siw_qp *qp, struct siw_conn *conn)
{
	rcu_assign_pointer(to_siw_iw_qp(qp)->conn, conn);
}

#endif /* SIW_IWARP_DEVICE_H */
