// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/*
 * Listening. The connection manager passes a wildcard or loopback listen to each
 * link, and TCP allows one socket for them all. So the links share a port, which
 * gives each connection to the link that has its local address.
 */
#include <linux/if_vlan.h>
#include <rdma/ib_addr.h>

#include "conn.h"

#define SIW_MAX_HALF_OPEN	1024	/* per listener; the oldest makes way */
#define SIW_ACCEPT_BUDGET	64	/* per run */

struct siw_port {
	struct list_head node;
	struct list_head listeners;
	struct sockaddr_storage address;
	struct socket *sock;		/* NULL once closed */
	struct siw_callbacks callbacks;	/* the socket's own */
	struct delayed_work work;
};

struct siw_listener {
	struct list_head node;
	struct siw_port *port;
	struct siw_device *dev;
	struct iw_cm_id *cm_id;		/* or NULL, and direct queue pairs share it */
	u32 users;
	struct list_head half_open;
	u32 num_half_open;
};

static LIST_HEAD(siw_ports);
static DEFINE_MUTEX(siw_listen_lock);	/* all of the above; nests in a connection's */

static void siw_listener_unlink(struct siw_conn *conn)
{
	lockdep_assert_held(&siw_listen_lock);

	list_del(&conn->node);
	conn->listener->num_half_open--;
	conn->listener = NULL;
}

static void siw_listener_drop_oldest(struct siw_listener *listener, enum siw_end end)
{
	struct siw_conn *conn = list_first_entry(&listener->half_open, struct siw_conn, node);

	siw_listener_unlink(conn);
	siw_conn_abort(conn, end);
}

void siw_listener_forget(struct siw_conn *conn)
{
	guard(mutex)(&siw_listen_lock);

	if (conn->listener)
		siw_listener_unlink(conn);
}

int siw_listener_announce(struct siw_conn *conn, struct iw_cm_event *event)
{
	struct iw_cm_id *cm_id;
	int err;

	guard(mutex)(&siw_listen_lock);

	if (!conn->listener)
		return -ENOENT;

	cm_id = conn->listener->cm_id;
	err = cm_id->event_handler(cm_id, event);
	if (!err)
		siw_listener_unlink(conn);
	return err;
}

static int siw_real_ifindex(struct net_device *netdev)
{
	return is_vlan_dev(netdev) ? vlan_dev_real_dev(netdev)->ifindex : netdev->ifindex;
}

/* The core must agree: it takes the address's interface, or one related to it by a VLAN. */
static struct siw_listener *siw_port_choose(struct siw_port *port, struct sockaddr_storage *local)
{
	struct rdma_dev_addr found = { .net = sock_net(port->sock->sk) };
	struct siw_listener *listener, *related = NULL;
	struct net_device *netdev;

	if (rdma_translate_ip((struct sockaddr *)local, &found))
		return NULL;

	guard(rcu)();
	netdev = dev_get_by_index_rcu(found.net, found.bound_dev_if);
	if (!netdev)
		return NULL;

	list_for_each_entry(listener, &port->listeners, node) {
		struct net_device *own = listener->dev->netdev;

		if (own == netdev)
			return listener;
		if (own->ifindex == siw_real_ifindex(netdev) ||
		    netdev->ifindex == siw_real_ifindex(own))
			related = listener;
	}
	return related;
}

static void siw_port_admit(struct siw_port *port, struct socket *sock)
{
	struct sockaddr_storage local = {}, remote = {};
	struct siw_listener *listener = NULL;
	struct siw_conn *conn;

	/* It has inherited the port's callbacks. */
	siw_socket_hook(sock->sk, &port->callbacks, NULL);
	if (!siw_socket_names(sock, &local, &remote))
		listener = siw_port_choose(port, &local);
	if (!listener) {
		sock_release(sock);
		return;
	}

	conn = siw_conn_create(listener->dev, sock, &port->callbacks, SIW_CONN_WAIT_REQUEST);
	if (IS_ERR(conn))
		return;

	conn->local = local;
	conn->remote = remote;
	conn->direct = !listener->cm_id;
	conn->listener = listener;
	list_add_tail(&conn->node, &listener->half_open);
	if (++listener->num_half_open > SIW_MAX_HALF_OPEN)
		siw_listener_drop_oldest(listener, SIW_END_CROWDED_OUT);
	siw_conn_unlock(conn);
}

static void siw_port_work(struct work_struct *work)
{
	struct siw_port *port = container_of(work, struct siw_port, work.work);
	struct socket *sock;
	int err = 0;

	guard(mutex)(&siw_listen_lock);

	if (!port->sock)
		return;

	for (int i = 0; i < SIW_ACCEPT_BUDGET && !err; i++) {
		err = kernel_accept(port->sock, &sock, O_NONBLOCK);
		if (!err)
			siw_port_admit(port, sock);
	}

	/* -EINVAL: an administrator has killed the socket. */
	if (err != -EAGAIN && err != -EINVAL)
		queue_delayed_work(siw_cm_wq, &port->work, err ? HZ / 10 : 0);
}

static void siw_port_data_ready(struct sock *sk)
{
	struct siw_port *port;

	/* A connection that waits to be accepted has this callback too. */
	if (sk->sk_state != TCP_LISTEN)
		return;

	read_lock_bh(&sk->sk_callback_lock);
	port = sk->sk_user_data;
	if (port)
		mod_delayed_work(siw_cm_wq, &port->work, 0);
	read_unlock_bh(&sk->sk_callback_lock);
}

static void siw_port_close(struct siw_port *port)
{
	list_del(&port->node);
	siw_socket_hook(port->sock->sk, &port->callbacks, NULL);
	sock_release(port->sock);
	port->sock = NULL;
}

static struct siw_port *siw_port_open(struct siw_endpoint *endpoint)
{
	struct siw_port *port __free(kfree) = kzalloc_obj(*port);
	struct siw_callbacks callbacks;

	if (!port)
		return ERR_PTR(-ENOMEM);

	port->sock = siw_socket_listen(endpoint, &port->callbacks);
	if (IS_ERR(port->sock))
		return ERR_CAST(port->sock);

	port->address = endpoint->local;
	INIT_LIST_HEAD(&port->listeners);
	INIT_DELAYED_WORK(&port->work, siw_port_work);
	list_add(&port->node, &siw_ports);

	callbacks = port->callbacks;
	callbacks.data_ready = siw_port_data_ready;
	siw_socket_hook(port->sock->sk, &callbacks, port);
	queue_delayed_work(siw_cm_wq, &port->work, 0);
	return no_free_ptr(port);
}

static struct siw_port *siw_port_find(struct siw_endpoint *endpoint)
{
	struct siw_port *port;

	list_for_each_entry(port, &siw_ports, node)
		if (net_eq(sock_net(port->sock->sk), endpoint->net) &&
		    !memcmp(&port->address, &endpoint->local, sizeof(port->address)))
			return port;
	return NULL;
}

/* Listen on a link, for @cm_id or else for a direct queue pair. */
int siw_listener_open(struct siw_device *dev, struct siw_endpoint *endpoint,
		      struct iw_cm_id *cm_id, struct siw_listener **result)
{
	struct siw_listener *listener __free(kfree) = kzalloc_obj(*listener);
	struct siw_listener *other;
	struct siw_port *port;

	if (!listener)
		return -ENOMEM;

	guard(mutex)(&siw_listen_lock);

	port = siw_port_find(endpoint) ?: siw_port_open(endpoint);
	if (IS_ERR(port))
		return PTR_ERR(port);

	list_for_each_entry(other, &port->listeners, node) {
		if (other->dev != dev)
			continue;
		/* Another server, in another RDMA port space or in none. */
		if (cm_id || other->cm_id)
			return -EADDRINUSE;
		other->users++;
		*result = other;
		return 0;
	}

	listener->port = port;
	listener->dev = dev;
	listener->cm_id = cm_id;
	listener->users = 1;
	INIT_LIST_HEAD(&listener->half_open);
	list_add_tail(&listener->node, &port->listeners);
	*result = no_free_ptr(listener);
	return 0;
}

void siw_listener_close(struct siw_listener *listener)
{
	struct siw_port *port = listener->port;
	bool last;

	scoped_guard(mutex, &siw_listen_lock) {
		if (--listener->users)
			return;

		while (listener->num_half_open)
			siw_listener_drop_oldest(listener, SIW_END_LOCAL_CLOSE);
		list_del(&listener->node);
		last = list_empty(&port->listeners);
		if (last)
			siw_port_close(port);
	}

	if (last) {
		cancel_delayed_work_sync(&port->work);
		kfree(port);
	}
	kfree(listener);
}
