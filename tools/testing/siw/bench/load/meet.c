// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/* The connection between the two machines of a job that has one end on each. */
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "load.h"

#define MEET_SECONDS 120
#define TRIES_PER_SECOND 10

static int other_machine;

static int wait_for_client(struct sockaddr_in *address)
{
	int listener = must(socket(AF_INET, SOCK_STREAM, 0), "socket");
	int fd, on = 1;

	must(setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)), "SO_REUSEADDR");
	must(bind(listener, (struct sockaddr *)address, sizeof(*address)), "bind");
	must(listen(listener, 1), "listen");
	fd = must(accept(listener, NULL, NULL), "accept");
	close(listener);
	return fd;
}

static int wait_for_server(struct sockaddr_in *address)
{
	for (;; usleep(1000000 / TRIES_PER_SECOND)) {
		int fd = must(socket(AF_INET, SOCK_STREAM, 0), "socket");

		if (!connect(fd, (struct sockaddr *)address, sizeof(*address)))
			return fd;
		close(fd);
	}
}

void meet_other_machine(const struct job *job, uint16_t port)
{
	struct sockaddr_in address;
	int on = 1;

	if (job->ends == BOTH)
		return;
	address = server_address(job);
	address.sin_port = htons(port);
	alarm(MEET_SECONDS);
	other_machine = job->ends == ONLY(SERVER) ? wait_for_client(&address) :
						    wait_for_server(&address);
	alarm(0);
	must(setsockopt(other_machine, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)), "TCP_NODELAY");
}

/* Gives both machines the @data that @from has. They must be of one architecture. */
void tell(const struct job *job, enum side from, void *data, size_t size)
{
	ssize_t done;

	if (job->ends == BOTH)
		return;
	done = job->ends == ONLY(from) ? send(other_machine, data, size, MSG_NOSIGNAL) :
					 recv(other_machine, data, size, MSG_WAITALL);
	if (done != (ssize_t)size)
		errx(1, "lost the other machine");
}
