/* SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause */
/*
 * A RoCEv2 peer on raw sockets in the client's namespace, which has no link. It is
 * written from the specification, and shares no code with the driver.
 */
#ifndef LIB_ROCE_H
#define LIB_ROCE_H

#include "work.h"

#define UDP_PORT	4791
#define ROCE_MTU	1024
#define PEER_QPN		0x123456
#define PSN_MASK	0xffffff
/* The initial PSNs of the peer and of the driver. Both wrap within a few packets. */
#define PEER_PSN	0xfffffe
#define OWN_PSN		0xfffffd

enum roce_opcode {
	SEND_FIRST, SEND_MIDDLE, SEND_LAST, SEND_LAST_IMM, SEND_ONLY, SEND_ONLY_IMM,
	WRITE_FIRST, WRITE_MIDDLE, WRITE_LAST, WRITE_LAST_IMM, WRITE_ONLY, WRITE_ONLY_IMM,
	READ_REQUEST, READ_FIRST, READ_MIDDLE, READ_LAST, READ_ONLY,
	ACKNOWLEDGE, ATOMIC_ACKNOWLEDGE, COMPARE_SWAP, FETCH_ADD,
	UC = 0x20,
	UD = 0x60,
	CNP = 0x81,
};

enum syndrome { ACK = 0x1f, RNR = 0x20, NAK_SEQUENCE = 0x60, NAK_INVALID, NAK_ACCESS, NAK_OP };

struct packet {
	__u8 opcode;
	bool ack_request;
	__u8 ecn;		/* the IP header's field */
	__u32 qp;		/* 0 means the QP of the last roce_connect() */
	__u32 psn;
	__u64 address;
	__u32 key;
	__u32 length;
	__u8 syndrome;
	__u64 value;
	const void *payload;
	size_t size;

	/* These fields make the packet invalid. The *_flip masks are XORed into the right value. */
	__u8 version;
	__u16 pkey_flip;
	__u32 icrc_flip;
	size_t cut_to;
	bool ip_options;
	__u8 source_flip;
};

/*
 * Creates an RC QP on the server, connected to the peer and in RTS. @rts may be NULL, and
 * supplies only the timeout and the retry counts.
 */
struct endpoint *roce_connect(const struct ibv_qp_attr *rts);

void roce_send(const struct packet *packet);
#define ROCE_SEND(...) roce_send(&(struct packet){ __VA_ARGS__ })
/* Sends packets of equal size in one GSO skb. */
void roce_send_batch(const struct packet *packets, int count);

/* Sends from a bound IPv4 or IPv6 UDP socket, in any namespace. Returns 0 or an errno. */
int roce_send_from_socket(int fd, union ibv_gid to, const struct packet *packet);
struct sockaddr_storage gid_addr(union ibv_gid gid, __u16 port);

/* Receives a packet and checks its ICRC. The payload is valid until the next call. */
struct packet roce_receive(void);
/* Waits for the packet with this opcode and PSN, skipping retransmitted requests. */
struct packet roce_expect(__u8 opcode, __u32 psn);
/* Waits for an ACK or NAK with this AETH syndrome and PSN. */
void roce_expect_aeth(__u8 syndrome, __u32 psn);
void roce_expect_silence(void);
void roce_discard(void);

/* Read a counter of the link, or wait for it to pass @value, or to reach exactly @value. */
long long counter(enum side side, const char *name);
void await_counter_above(enum side side, const char *name, long long value);
void await_counter(enum side side, const char *name, long long value);

#endif
