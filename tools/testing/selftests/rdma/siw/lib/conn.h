/* SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause */
/*
 * Queue pairs of every type, and the ways to connect them. An endpoint ("ep") is a QP with
 * its CQs and, if it uses the connection manager, its CM ID. Unless it is pooled, it is
 * freed when the case ends. Functions that return no status fail the case on an error.
 */
#ifndef LIB_CONN_H
#define LIB_CONN_H

#include "buf.h"

#define MAX_SGE		6
#define MAX_INLINE	80
#define OWN_MAX_SGE	32	/* with the driver's own provider, and on rxe */
#define OWN_MAX_INLINE	512
#define MAX_PRIVATE	255
#define DEFAULT_DEPTH	64
#define DEFAULT_RD_ATOMIC	8
#define RNR_TIMER	12	/* 0.64 ms */
#define POOL_CQ_ENTRIES	16
#define GRH_SIZE	40
#define QKEY		0x1234abcd
#define MULTICAST_QPN	0xffffff

/* The attributes that an RC QP needs for each transition. */
#define RTR_MASK (IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | \
		  IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)
#define RTS_MASK (IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | \
		  IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC)

/* A field that is zero gets its default. A NULL pointer to the options selects all defaults. */
struct ep_opts {
	enum ibv_qp_type type;	/* RC by default */
	struct ibv_pd *pd;
	int depth;
	__u8 ord;
	__u8 ird;
	__u8 ack_timeout;	/* for qp_to_rts(); 14 by default, which is 67 ms */
	__u32 sges;
	__u32 max_inline;
	/* The IBV_QP_EX_WITH_* flags, for a QP that posts with ibv_wr_*(). */
	__u64 send_ops;
	bool signal_all;
	struct ibv_cq *send_cq;
	struct ibv_cq *recv_cq;
	struct ibv_srq *srq;
	const void *private_data;
	__u8 private_len;
	/*
	 * For connections that are made by the thousand, or may fail. A pooled endpoint has
	 * the smallest queues, shares the pool's event channel and CQ, and is freed by the
	 * caller.
	 */
	bool pooled;
};

#define OPTS(...) (&(struct ep_opts){ __VA_ARGS__ })

struct endpoint {
	enum side side;
	struct ep_opts opts;
	struct rdma_cm_id *id;
	struct ibv_qp *qp;
	struct ibv_cq *send_cq;
	struct ibv_cq *recv_cq;
	bool disconnected;
	/* The latest event, and a copy of its private data. */
	struct rdma_cm_event event;
	__u8 private_data[MAX_PRIVATE];
};

struct pair {
	struct endpoint *client;
	struct endpoint *server;
};

/* lib/qp.c: creating, modifying and destroying a QP. */

/* Creates an endpoint whose QP is in RESET. */
struct endpoint *ep_new(enum side side, const struct ep_opts *opts);

/* The steps of ep_new(). ep_create_qp() uses the CM ID, if any, and returns true on success. */
struct endpoint *ep_alloc(enum side side, const struct ep_opts *opts);
struct ibv_qp_init_attr_ex ep_qp_attr(const struct endpoint *ep);
bool ep_create_qp(struct endpoint *ep);

/* These destroy the QP, the CM ID, or both, and skip what is already gone. */
void ep_destroy_qp(struct endpoint *ep);
void ep_destroy_id(struct endpoint *ep);
void ep_destroy(struct endpoint *ep);
/* Destroys and frees a pooled endpoint. */
void ep_free(void *ep);

struct ibv_qp_attr qp_query(struct ibv_qp *qp);
/* Makes a state transition that needs no other attribute. */
void qp_move(struct ibv_qp *qp, enum ibv_qp_state state);

/* Transitions with the attributes that the QP's type needs. qp_to_rtr() is not for UD. */
void qp_to_init(struct endpoint *ep, int access);
void qp_to_rtr(struct endpoint *ep, const struct endpoint *peer);
void qp_to_rtr_between(struct endpoint *ep, union ibv_gid own, union ibv_gid peer, __u32 peer_qpn);
void qp_to_rts(struct endpoint *ep);
struct ibv_qp_attr qp_rtr_attr(const struct endpoint *ep, union ibv_gid own, union ibv_gid peer,
			       __u32 peer_qpn);

/*
 * Connect RC or UC QPs with ibv_modify_qp() alone. direct_new() leaves its QP in INIT, and
 * the other two leave both QPs in RTS.
 */
struct endpoint *direct_new(enum side side, const struct ep_opts *opts);
struct pair direct_connect(struct endpoint *client, struct endpoint *server);
struct pair direct_pair(void);

/* ud_new() creates a UD endpoint in RTS. ud_start() takes an existing one from RESET to RTS. */
struct endpoint *ud_new(enum side side);
struct endpoint *ud_start(struct endpoint *ep);

/* Creates an AH from the client's GID to @to, which is destroyed when the case ends. */
struct ibv_ah *client_ah(struct ibv_pd *pd, union ibv_gid to, bool ipv6);
void ah_destroy(void *ah);

/* Post a SEND with wr_id 1 and the length as immediate data. send_datagram() waits for its CQE. */
void post_datagram(struct endpoint *ep, struct span from, struct ibv_ah *ah, __u32 qpn, __u32 qkey);
void send_datagram(struct endpoint *ep, struct span from, struct ibv_ah *ah, __u32 qpn, __u32 qkey);

/* The GID of an IP address, of a host's current address, and of its address in a given family. */
union ibv_gid gid_of(const char *address);
union ibv_gid host_gid(enum side side);
union ibv_gid gid_in(enum side side, bool ipv6);
/* The index of @gid in the device's table, or -1. */
int gid_index(struct ibv_context *device, union ibv_gid gid);

const char *family_name(int ipv6);
/* Selects the family of host_addr() and host_gid(), for the rest of the case. */
void use_family(bool ipv6);

/* lib/conn.c: connecting with the connection manager. */

struct pair pair_new(const struct ep_opts *client, const struct ep_opts *server);

/* The steps of pair_new(). The first call of server_addr() starts the case's only listener. */
const struct sockaddr_storage *server_addr(void);
struct endpoint *client_new(const struct sockaddr_storage *to, const struct ep_opts *opts);
struct pair pair_from(struct endpoint *client, const struct ep_opts *server);

/* Listens on a bound CM ID, in place of the default listener. The caller destroys the ID. */
const struct sockaddr_storage *server_listen(struct rdma_cm_id *id);

/*
 * The single steps of the handshake. server_new() waits for a connection request. The
 * functions that return an int return the result of rdma_connect() or rdma_accept().
 */
void client_resolve(struct endpoint *client, const struct sockaddr_storage *to);
int client_connect(struct endpoint *client);
struct endpoint *server_new(const struct ep_opts *opts);
int server_try_accept(struct endpoint *server);
void server_accept(struct endpoint *server);
void expect_no_request(void);

void ep_disconnect(struct endpoint *ep);

/* Waits for a CM event. A pooled endpoint gets the next event of any ID on the shared channel. */
enum rdma_cm_event_type next_cm_event(struct endpoint *ep);
void expect_cm_event(struct endpoint *ep, enum rdma_cm_event_type type);
void expect_private_data(const struct endpoint *ep, const void *data, size_t len);

/*
 * Waits for the disconnect, and checks that the QP is in the error state. On RoCE, an
 * endpoint that fails or gets a disconnect event must call rdma_disconnect() too, which this
 * does.
 */
void expect_down(struct endpoint *ep);
void expect_both_down(struct pair pair);

/* lib/pool.c: pooled endpoints. A bool result is true on success. */

extern struct rdma_event_channel *pool_channel;

/* Creates the event channel, CQ and buffers that the pooled endpoints of a host share. */
void pool_setup(enum side side);
/* Allocates a pooled endpoint, which has no CM ID or QP yet. */
struct endpoint *pool_alloc(enum side side);
/*
 * pool_bind() returns a CM ID bound to the server's fixed port. pool_resolve() creates the
 * client's CM ID and resolves the route to that port.
 */
struct rdma_cm_id *pool_bind(void);
void pool_resolve(struct endpoint *client);
/* Creates the QP and posts its one receive. */
bool pool_create_qp(struct endpoint *ep);

/*
 * pool_send() posts a message derived from @tag. pool_complete() waits for its completion
 * and for the peer's message. Either may fail, but a message that arrives must be right.
 */
bool pool_send(struct endpoint *ep, __u32 tag);
bool pool_complete(struct endpoint *ep, __u32 tag);

/* Connects two endpoints of this process, which must listen. Free the pair even on failure. */
bool pool_connect(struct pair *pair, int (*connect)(struct endpoint *client),
		  int (*accept)(struct endpoint *server));
bool pool_exchange(struct pair pair, __u32 tag);
void pool_free(struct pair pair);

#endif
