// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/* Where the two ends are. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include "load.h"

/* Sockets and connection ids stay in the namespace that they were made in. */
void enter_netns(const struct end *end)
{
	int fd;

	if (!end->netns)
		return;
	fd = must(open(end->netns, O_RDONLY), end->netns);
	must(setns(fd, CLONE_NEWNET), "setns");
	close(fd);
}

/* The port is left for the kernel to choose. */
struct sockaddr_in server_address(const struct job *job)
{
	struct sockaddr_in address = { .sin_family = AF_INET };

	if (inet_pton(AF_INET, job->target, &address.sin_addr) != 1)
		errx(2, "%s is not an IPv4 address", job->target);
	return address;
}
