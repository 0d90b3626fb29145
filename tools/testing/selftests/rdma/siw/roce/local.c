// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/* An unprivileged process with a UDP socket cannot impersonate a peer on its own host. */

#include <netinet/in.h>
#include <pthread.h>
#include <sys/syscall.h>

#include "roce.h"

#define NOBODY		65534
#define SMALL		16
#define MAD_SIZE	256
#define GSI_QKEY	0x80010000

static const __u8 zeros[MAD_SIZE];

struct binding {
	const char *netdev;
	struct sockaddr_storage addr;
	int fd;
};

/* The bare system call changes only this thread, and the others keep their devices. */
static void *bind_as_nobody(void *object)
{
	struct binding *binding = object;
	const char *netdev = binding->netdev;
	const int on = 1;
	int fd;

	CHECK_EQ(syscall(SYS_setresuid, NOBODY, NOBODY, NOBODY), 0);
	fd = socket(binding->addr.ss_family, SOCK_DGRAM, 0);
	CHECK_EQ(setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, netdev, strlen(netdev)), 0);
	CHECK_EQ(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)), 0);
	CHECK_EQ(setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &on, sizeof(on)), 0);
	CHECK_EQ(setsockopt(fd, SOL_IP, IP_FREEBIND, &on, sizeof(on)), 0);
	if (!bind(fd, (void *)&binding->addr, sizeof(binding->addr)))
		binding->fd = fd;
	else
		CHECK_EQ(errno, EADDRINUSE);
	return NULL;
}

/* Returns an unprivileged user's socket on the server, or -1 if the port is taken. */
static int user_socket(const char *netdev, union ibv_gid source, __u16 port)
{
	struct binding binding = { netdev, gid_addr(source, port), -1 };
	pthread_t thread;

	enter_netns(SERVER);
	CHECK_EQ(pthread_create(&thread, NULL, bind_as_nobody, &binding), 0);
	CHECK_EQ(pthread_join(thread, NULL), 0);
	return binding.fd;
}

/* The packet is right in every field. Either the send fails, or the link drops it. */
static void expect_refused(const char *netdev, union ibv_gid from, union ibv_gid to,
			   const struct packet *packet)
{
	long long dropped = counter(SERVER, "misaddressed"), taken = counter(SERVER, "rx_packets");
	int err = roce_send_from_socket(user_socket(netdev, from, 0), to, packet);
	struct wait wait = {};

	CHECK(!err || err == EPERM);
	while (!err && counter(SERVER, "misaddressed") == dropped) {
		CHECK_EQ(counter(SERVER, "rx_packets"), taken);
		CHECK(keep_waiting(&wait));
	}
	grace_sleep();
	CHECK_EQ(counter(SERVER, "rx_packets"), taken);
}

static void forge_write(const char *netdev, union ibv_gid peer)
{
	struct endpoint *ep = direct_new(SERVER, NULL);
	struct buf *buf = buf_new(SERVER, SMALL);

	qp_to_rtr_between(ep, host_gid(SERVER), peer, PEER_QPN);
	expect_refused(netdev, peer, host_gid(SERVER), &(struct packet){
		WRITE_ONLY, .qp = ep->qp->qp_num, .address = buf->iova, .key = buf->rkey,
		.length = SMALL, .payload = zeros, .size = SMALL,
	});
}

static void as_local_peer(int ipv6)
{
	use_family(ipv6);
	forge_write(getenv("SIW_SERVER_NETDEV"), host_gid(SERVER));
}

/* Only IPv6 lets a user send from an address that the host does not have. */
static void as_remote_peer(void)
{
	use_family(true);
	forge_write(getenv("SIW_SERVER_NETDEV"), host_gid(CLIENT));
}

static void to_connection_manager(int ipv6)
{
	use_family(ipv6);
	expect_refused(getenv("SIW_SERVER_NETDEV"), host_gid(SERVER), host_gid(SERVER),
		       &(struct packet){ UD | SEND_ONLY, .qp = 1, .key = GSI_QKEY,
					 .payload = zeros, .size = MAD_SIZE });
}

static void to_group(int ipv6)
{
	union ibv_gid group = gid_of(ipv6 ? "ff0e::db8:1" : "233.252.0.1");
	struct endpoint *member = ud_new(SERVER);

	CHECK_EQ(ibv_attach_mcast(member->qp, &group, 0), 0);
	expect_refused(getenv("SIW_SERVER_NETDEV"), gid_in(SERVER, ipv6), group,
		       &(struct packet){ UD | SEND_ONLY, .qp = MULTICAST_QPN, .key = QKEY });
	CHECK_EQ(ibv_detach_mcast(member->qp, &group, 0), 0);
}

static void use_cable(bool ipv6)
{
	CHECK_EQ(setenv("SIW_SERVER_LINK", "siw_near", true), 0);
	CHECK_EQ(setenv("SIW_SERVER_ADDR", ipv6 ? "2001:db8:1::1" : "198.51.100.1", true), 0);
}

static void across_a_cable(int ipv6)
{
	use_cable(ipv6);
	forge_write("far", gid_of(ipv6 ? "2001:db8:1::2" : "198.51.100.2"));
}

static const char *lacks_netfilter(void)
{
	return access("/proc/net/netfilter", F_OK) ? "the kernel has no netfilter" : NULL;
}

static void as_remote_peer_across_a_cable(void)
{
	struct endpoint *ep;

	use_cable(true);
	ep = ud_new(SERVER);
	expect_refused("far", gid_of("2001:db8:1::3"), host_gid(SERVER),
		       &(struct packet){ UD | SEND_ONLY, .qp = ep->qp->qp_num, .key = QKEY });
}

static void port_cannot_be_shared(int ipv6)
{
	CHECK_EQ(user_socket(getenv("SIW_SERVER_NETDEV"), gid_in(SERVER, ipv6), UDP_PORT), -1);
}

static void local_queue_pairs_work(int ipv6)
{
	use_family(ipv6);
	CHECK_EQ(setenv("SIW_CLIENT_NETNS", getenv("SIW_SERVER_NETNS"), true), 0);
	CHECK_EQ(setenv("SIW_CLIENT_ADDR", getenv("SIW_SERVER_ADDR"), true), 0);
	expect_working(direct_pair());
}

static const struct test_case cases[] = {
	CASES(as_local_peer, family_name, 2),
	CASE(as_remote_peer),
	CASES(to_connection_manager, family_name, 2),
	CASES(to_group, family_name, 2),
	CASES(across_a_cable, family_name, 2),
	CASE(as_remote_peer_across_a_cable, .skip_reason = lacks_netfilter),
	CASES(port_cannot_be_shared, family_name, 2),
	CASES(local_queue_pairs_work, family_name, 2),
};

int main(int argc, char **argv)
{
	return test_main(cases, ARRAY_SIZE(cases), argc, argv);
}
