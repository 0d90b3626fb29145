// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/* The ports and options of the TCP sockets behind CM IDs. */

#include "admin.h"
#include "work.h"

#define CLIENT_TOS 0x28
#define SERVER_TOS 0x48

static unsigned int local_port(struct rdma_cm_id *id)
{
	return ntohs(rdma_get_src_port(id));
}

static void source_port_busy(int ipv6)
{
	struct sockaddr_storage *source;
	struct endpoint *client;
	int fd;

	use_family(ipv6);
	client = client_new(server_addr(), NULL);
	source = &client->id->route.addr.src_storage;
	enter_netns(CLIENT);
	fd = socket(source->ss_family, SOCK_STREAM, 0);
	CHECK_EQ(bind(fd, (struct sockaddr *)source, sizeof(*source)), 0);
	CHECK_EQ(listen(fd, 1), 0);
	expect_working(pair_from(client, NULL));
}

/* Returns a command that succeeds while a socket in TIME_WAIT has the port of @id. */
static const char *in_time_wait(struct rdma_cm_id *id)
{
	return format_str("ss -Htn state time-wait sport = :%u | grep -q .", local_port(id));
}

/* The side that closes first enters TIME_WAIT. */
static void listen_in_time_wait(void)
{
	struct rdma_cm_id *id = host_cm_id(SERVER, NULL);
	struct sockaddr_storage addr = *server_listen(id);
	const char *waiting = in_time_wait(id);
	struct pair pair = pair_from(client_new(&addr, NULL), NULL);

	ep_disconnect(pair.server);
	expect_both_down(pair);
	ep_destroy(pair.server);
	cm_id_destroy(id);
	admin_wait(SERVER, waiting);

	id = host_cm_id(SERVER, &addr);
	defer(cm_id_destroy, id);
	expect_working(pair_from(client_new(server_listen(id), NULL), NULL));
}

/* As for any TCP server, the port is free at once if its last user set SO_REUSEADDR. */
static void listen_after_tcp_server(void)
{
	struct sockaddr_storage addr, source;
	int listener = host_tcp_socket(SERVER, &addr);
	int fd = host_tcp_socket(CLIENT, &source);
	struct rdma_cm_id *id;

	CHECK_EQ(listen(listener, 1), 0);
	CHECK_EQ(connect(fd, (struct sockaddr *)&addr, sizeof(addr)), 0);
	CHECK_EQ(close(accept(listener, NULL, NULL)), 0);
	CHECK(wait_readable(fd));
	close(fd);
	close(listener);

	id = host_cm_id(SERVER, &addr);
	defer(cm_id_destroy, id);
	admin_wait(SERVER, in_time_wait(id));
	expect_working(pair_from(client_new(server_listen(id), NULL), NULL));
}

static void set_tos(struct rdma_cm_id *id, __u8 tos)
{
	CHECK_EQ(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, sizeof(tos)), 0);
}

static void expect_tos(struct endpoint *ep, int ipv6, __u8 tos)
{
	admin_run(ep->side, format_str("ss -Htn --tos sport = :%u | grep -qw %s:%#x",
				       local_port(ep->id), ipv6 ? "tclass" : "tos", tos));
}

/* An accepted connection inherits its listener's type of service. */
static void type_of_service(int ipv6)
{
	struct rdma_cm_id *id;
	struct endpoint *client;
	struct pair pair;

	use_family(ipv6);
	id = host_cm_id(SERVER, NULL);
	defer(cm_id_destroy, id);
	set_tos(id, SERVER_TOS);
	client = client_new(server_listen(id), NULL);
	set_tos(client->id, CLIENT_TOS);
	pair = pair_from(client, NULL);
	expect_working(pair);
	expect_tos(pair.client, ipv6, CLIENT_TOS);
	expect_tos(pair.server, ipv6, SERVER_TOS);
}

/* Returns the server's address with the port of @id. The port's offset is the same in IPv6. */
static struct sockaddr_storage server_at(struct rdma_cm_id *id)
{
	struct sockaddr_storage addr = host_addr(SERVER);

	memcpy((__u8 *)&addr + offsetof(struct sockaddr_in, sin_port),
	       &(__be16){ rdma_get_src_port(id) }, sizeof(__be16));
	return addr;
}

static void ipv6_only(void)
{
	struct sockaddr_storage addr = { .ss_family = AF_INET6 }, source;
	struct rdma_cm_id *id = host_cm_id(SERVER, &addr);
	int on = 1;

	defer(cm_id_destroy, id);
	CHECK_EQ(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &on, sizeof(on)), 0);
	server_listen(id);

	addr = server_at(id);
	CHECK_EQ(connect(host_tcp_socket(CLIENT, &source), (struct sockaddr *)&addr, sizeof(addr)),
		 -1);
	CHECK_EQ(errno, ECONNREFUSED);

	use_family(true);
	addr = server_at(id);
	expect_working(pair_from(client_new(&addr, NULL), NULL));
}

static const struct test_case cases[] = {
	CASES(source_port_busy, family_name, 2),
	CASE(listen_in_time_wait),
	CASE(listen_after_tcp_server),
	CASES(type_of_service, family_name, 2),
	CASE(ipv6_only),
};

int main(int argc, char **argv)
{
	runs_on("siw:*", "siw_setup", argv);
	return test_main(cases, ARRAY_SIZE(cases), argc, argv);
}
