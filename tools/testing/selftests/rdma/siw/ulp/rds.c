// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/* RDS, which refuses iWARP, between two addresses of one link. */

#include <arpa/inet.h>
#include <linux/rds.h>
#include <stdint.h>

#include "admin.h"
#include "roce.h"

#define RDS_PORT	4000
#define LARGEST		(64 * KIB)
#define ROUNDS		20

static struct sockaddr_in addresses[2];
static int fds[2];

static void open_socket(enum side side)
{
	struct sockaddr_storage address = host_addr(side);

	fds[side] = socket(AF_RDS, SOCK_SEQPACKET, 0);
	CHECK(fds[side] >= 0);
	memcpy(&addresses[side], &address, sizeof(*addresses));
	addresses[side].sin_port = htons(RDS_PORT);
	CHECK_EQ(bind(fds[side], (void *)&addresses[side], sizeof(*addresses)), 0);
}

static void exchange_messages(void)
{
	long long before = counter(SERVER, "rx_bytes"), total = 0;
	__u8 *sent = zalloc(LARGEST), *got = zalloc(LARGEST);

	for (int round = 0; round < ROUNDS; round++) {
		size_t len = 1 + random_below(LARGEST >> random_below(8));
		int from = round % 2, to = !from;

		random_fill(sent, len);
		CHECK_EQ(sendto(fds[from], sent, len, 0, (void *)&addresses[to],
				sizeof(addresses[to])), len);
		CHECK(wait_readable(fds[to]));
		CHECK_EQ(recv(fds[to], got, LARGEST, 0), len);
		CHECK(!memcmp(sent, got, len));
		total += len;
	}
	await_counter_above(SERVER, "rx_bytes", before + total);
}

/* Sends one byte to the other side, with a control message. */
static void send_control(enum side from, int type, const void *args, size_t len)
{
	struct msghdr message = {
		.msg_name = &addresses[!from],
		.msg_namelen = sizeof(*addresses),
		.msg_iov = &(struct iovec){ "", 1 },
		.msg_iovlen = 1,
		.msg_control = zalloc(CMSG_SPACE(len)),
		.msg_controllen = CMSG_SPACE(len),
	};
	struct cmsghdr *control = message.msg_control;
	struct wait wait = {};

	control->cmsg_len = CMSG_LEN(len);
	control->cmsg_level = SOL_RDS;
	control->cmsg_type = type;
	memcpy(CMSG_DATA(control), args, len);
	/* Registering memory needs the connection to be up. */
	while (sendmsg(fds[from], &message, 0) != 1)
		CHECK(errno == EAGAIN && keep_waiting(&wait));
}

/* Receives until a control message of @type comes, and returns its data. */
static void *receive_control(enum side side, int type)
{
	const size_t room = CMSG_SPACE(sizeof(struct rds_rdma_notify));
	struct cmsghdr *control = zalloc(room);

	while (control->cmsg_type != type) {
		struct msghdr message = { .msg_control = control, .msg_controllen = room };

		CHECK(wait_readable(fds[side]));
		CHECK(recvmsg(fds[side], &message, 0) >= 0);
	}
	return CMSG_DATA(control);
}

/*
 * RDS posts an atomic as a masked one, but registers memory without the right to atomics. So the
 * request must reach the responder, and be refused there.
 */
static void try_atomic(int type)
{
	static __u64 word = 5, original;
	const struct rds_get_mr_args region = { .vec = { (uintptr_t)&word, sizeof(word) } };
	struct rds_atomic_args atomic = {
		.local_addr = (uintptr_t)&original,
		.cswp = { .compare = word, .swap = 7 },
		.flags = RDS_RDMA_NOTIFY_ME,
		.user_token = type,
	};
	struct rds_free_mr_args done = { .flags = RDS_RDMA_INVALIDATE };
	long long before = counter(SERVER, "access_errors");
	const struct rds_rdma_notify *notice;

	send_control(SERVER, RDS_CMSG_RDMA_MAP, &region, sizeof(region));
	atomic.cookie = *(rds_rdma_cookie_t *)receive_control(CLIENT, RDS_CMSG_RDMA_DEST);
	send_control(CLIENT, type, &atomic, sizeof(atomic));
	notice = receive_control(CLIENT, RDS_CMSG_RDMA_STATUS);
	CHECK_EQ(notice->user_token, type);
	CHECK_EQ(notice->status, RDS_RDMA_REMOTE_ERROR);
	await_counter_above(SERVER, "access_errors", before);
	CHECK_EQ(word, 5);

	/*
	 * RDS would send the request again on each new connection. It also refuses a new connection
	 * while the socket, or a message that is not acknowledged, holds a region of the old one.
	 */
	for (int from = CLIENT; from <= SERVER; from++)
		CHECK_EQ(setsockopt(fds[from], SOL_RDS, RDS_CANCEL_SENT_TO, &addresses[!from],
				    sizeof(*addresses)), 0);
	done.cookie = atomic.cookie;
	CHECK_EQ(setsockopt(fds[SERVER], SOL_RDS, RDS_FREE_MR, &done, sizeof(done)), 0);
}

/* RDS can crash if it is unloaded with connections, so have them run out of retries. */
static void end_connections(void)
{
	admin_run(SERVER, "ip -4 address flush dev $NETDEV");
	for (int from = CLIENT; from <= SERVER; from++)
		CHECK_EQ(sendto(fds[from], "", 1, 0, (void *)&addresses[!from],
				sizeof(addresses[!from])), 1);
	admin_wait(SERVER, "rdma resource show $LINK | grep -q 'cq 1 qp 1 '");
	grace_sleep();
}

static void messages_and_atomics(void)
{
	open_socket(CLIENT);
	open_socket(SERVER);
	exchange_messages();
	try_atomic(RDS_CMSG_ATOMIC_FADD);
	/* Reconnect first: RDS hangs if it registers memory on a connection that is rejected. */
	exchange_messages();
	try_atomic(RDS_CMSG_ATOMIC_CSWP);
	end_connections();
}

static const struct test_case cases[] = {
	CASE(messages_and_atomics, .slow = true),
};

int main(int argc, char **argv)
{
	return test_main(cases, ARRAY_SIZE(cases), argc, argv);
}
