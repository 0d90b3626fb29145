// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/* The namespace, address, device and asynchronous events of each of the two hosts. */

#include <fcntl.h>
#include <netdb.h>
#include <sched.h>

#include "host.h"

#define MAX_EVENTS 64

static struct host {
	const char *name;
	const char *addr_var;
	const char *netns_var;
	struct ibv_context *device;
	struct ibv_pd *pd;
} hosts[] = {
	[CLIENT] = { "client", "SIW_CLIENT_ADDR", "SIW_CLIENT_NETNS", NULL, NULL },
	[SERVER] = { "server", "SIW_SERVER_ADDR", "SIW_SERVER_NETNS", NULL, NULL },
};

/* The asynchronous events that have been read and not yet expected. */
static struct ibv_async_event events[MAX_EVENTS];
static int num_events;

const char *side_name(int side)
{
	return hosts[side].name;
}

bool own_provider(void)
{
	return !strcmp(getenv("SIW_PROVIDER") ?: "", "ours");
}

const char *needs_own_provider(void)
{
	return own_provider() ? NULL : "only the driver's own provider does this";
}

bool full_provider(void)
{
	return own_provider() || on_rxe();
}

bool released_provider(void)
{
	const char *released = getenv("SIW_RELEASED_PROVIDER_PATH");

	return own_provider() && released && !strcmp(released, getenv("RDMAV_DRIVERS") ?: "");
}

bool on_roce(void)
{
	return !strcmp(getenv("SIW_TYPE") ?: "", "siw_roce") || on_rxe();
}

bool on_rxe(void)
{
	return !strcmp(getenv("SIW_TYPE") ?: "", "rxe");
}

const char *needs_iwarp(void)
{
	return on_roce() ? "it rests on what iWARP does" : NULL;
}

const char *needs_roce(void)
{
	return on_roce() ? NULL : "it rests on what RoCE does";
}

struct sockaddr_storage host_addr(enum side side)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST };
	const char *text = getenv(hosts[side].addr_var);
	struct sockaddr_storage addr = {};
	struct addrinfo *info;

	if (!text || getaddrinfo(text, NULL, &hints, &info))
		fail("%s holds no address: run the test's script", hosts[side].addr_var);
	memcpy(&addr, info->ai_addr, info->ai_addrlen);
	freeaddrinfo(info);
	return addr;
}

void enter_netns(enum side side)
{
	const char *name = getenv(hosts[side].netns_var);
	static int first_netns = -1;
	char path[PATH_MAX];
	int fd;

	if (first_netns < 0)
		first_netns = open("/proc/self/ns/net", O_RDONLY);
	snprintf(path, sizeof(path), "/run/netns/%s", name ?: "");
	fd = name && *name ? open(path, O_RDONLY) : dup(first_netns);
	CHECK(fd >= 0);
	CHECK_EQ(setns(fd, CLONE_NEWNET), 0);
	close(fd);
}

int host_tcp_socket(enum side side, struct sockaddr_storage *bound)
{
	socklen_t len = sizeof(*bound);
	int fd, on = 1;

	enter_netns(side);
	*bound = host_addr(side);
	fd = socket(bound->ss_family, SOCK_STREAM, 0);
	CHECK(fd >= 0);
	/* Otherwise its TIME_WAIT could hold a port that the RDMA CM later picks for a listener. */
	CHECK_EQ(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)), 0);
	CHECK_EQ(bind(fd, (struct sockaddr *)bound, len), 0);
	CHECK_EQ(getsockname(fd, (struct sockaddr *)bound, &len), 0);
	return fd;
}

struct rdma_cm_id *host_cm_id(enum side side, const struct sockaddr_storage *addr)
{
	struct sockaddr_storage local;
	struct rdma_event_channel *channel;
	struct rdma_cm_id *id;

	/* Enter the namespace first, because a link-local address names an interface in it. */
	enter_netns(side);
	local = addr ? *addr : host_addr(side);
	channel = rdma_create_event_channel();
	CHECK(channel);
	CHECK_EQ(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP), 0);
	CHECK_EQ(rdma_bind_addr(id, (struct sockaddr *)&local), 0);
	return id;
}

void cm_id_destroy(void *id)
{
	struct rdma_event_channel *channel = ((struct rdma_cm_id *)id)->channel;

	CHECK_EQ(rdma_destroy_id(id), 0);
	rdma_destroy_event_channel(channel);
}

struct ibv_context *host_device(enum side side)
{
	if (!hosts[side].device) {
		struct rdma_cm_id *id = host_cm_id(side, NULL);

		CHECK(id->verbs);
		hosts[side].device = id->verbs;
		defer(cm_id_destroy, id);
	}
	return hosts[side].device;
}

struct ibv_pd *host_pd(enum side side)
{
	if (!hosts[side].pd)
		hosts[side].pd = pd_new(side);
	return hosts[side].pd;
}

struct ibv_device_attr host_device_attr(enum side side)
{
	struct ibv_device_attr attr;

	CHECK_EQ(ibv_query_device(host_device(side), &attr), 0);
	return attr;
}

static void pd_destroy(void *pd)
{
	CHECK_EQ(ibv_dealloc_pd(pd), 0);
}

struct ibv_pd *pd_new(enum side side)
{
	struct ibv_pd *pd = ibv_alloc_pd(host_device(side));

	CHECK(pd);
	defer(pd_destroy, pd);
	return pd;
}

static void cq_destroy(void *cq)
{
	struct ibv_comp_channel *channel = ((struct ibv_cq *)cq)->channel;

	CHECK_EQ(ibv_destroy_cq(cq), 0);
	CHECK_EQ(ibv_destroy_comp_channel(channel), 0);
}

struct ibv_cq *cq_new(enum side side, int entries, int vector)
{
	struct ibv_comp_channel *channel = ibv_create_comp_channel(host_device(side));
	struct ibv_cq *cq;

	CHECK(channel);
	cq = ibv_create_cq(host_device(side), entries, NULL, channel, vector);
	CHECK(cq);
	CHECK(cq->cqe >= entries);
	defer(cq_destroy, cq);
	return cq;
}

static void srq_destroy(void *srq)
{
	CHECK_EQ(ibv_destroy_srq(srq), 0);
}

struct ibv_srq *srq_with_sges(enum side side, int entries, int sges)
{
	struct ibv_srq_init_attr init = { .attr = { .max_wr = entries, .max_sge = sges } };
	struct ibv_srq *srq = ibv_create_srq(host_pd(side), &init);

	CHECK(srq);
	CHECK(init.attr.max_wr >= entries);
	defer(srq_destroy, srq);
	return srq;
}

struct ibv_srq *srq_new(enum side side, int entries)
{
	return srq_with_sges(side, entries, 1);
}

static void read_events(enum side side)
{
	struct ibv_context *device = host_device(side);

	while (is_readable(device->async_fd)) {
		CHECK(num_events < MAX_EVENTS);
		CHECK_EQ(ibv_get_async_event(device, &events[num_events]), 0);
		ibv_ack_async_event(&events[num_events++]);
	}
}

/*
 * The QP, CQ and SRQ pointers of an event are a union, so one comparison covers all three. NULL
 * stands for any object.
 */
static bool concerns(const struct ibv_async_event *event, const void *object)
{
	return !object || event->element.qp == object;
}

void expect_async(enum side side, const void *object, enum ibv_event_type type)
{
	do {
		read_events(side);
		for (int i = 0; i < num_events; i++) {
			if (concerns(&events[i], object) && events[i].event_type == type) {
				events[i] = events[--num_events];
				return;
			}
		}
	} while (wait_readable(host_device(side)->async_fd));

	note("%s: no event \"%s\"", side_name(side), ibv_event_type_str(type));
	expect_no_async(side, object);
	fail("%s: nor any other", side_name(side));
}

void expect_link_event(enum side side, enum ibv_event_type type)
{
	expect_async(side, NULL, type);
}

unsigned int take_async(enum side side, const void *object)
{
	unsigned int types = 0;

	read_events(side);
	for (int i = num_events - 1; i >= 0; i--) {
		if (concerns(&events[i], object)) {
			types |= 1 << events[i].event_type;
			events[i] = events[--num_events];
		}
	}
	return types;
}

void expect_no_async(enum side side, const void *object)
{
	read_events(side);
	for (int i = 0; i < num_events; i++)
		if (concerns(&events[i], object))
			fail("%s: unexpected event \"%s\"", side_name(side),
			     ibv_event_type_str(events[i].event_type));
}
