// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/* Building, sending and parsing the packets of the scripted RoCEv2 peer. */

#include <arpa/inet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>

#include "link.h"
#include "roce.h"

#define BTH_SIZE	12
#define ICRC_SIZE	4
#define CNP_RESERVED	16
#define BECN		0x40000000
#define MAX_SIZE	(5 * KIB)

static int raw_fd, udp_fd;
static __u32 server_qpn;

static __u32 crc32(__u32 crc, const __u8 *bytes, size_t len)
{
	while (len--) {
		crc ^= *bytes++;
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
	}
	return crc;
}

/* Computes the ICRC of @len bytes that start with the IP header. */
static __u32 icrc(const void *datagram, size_t len)
{
	__u8 copy[8 + MAX_SIZE];
	struct iphdr *ip = memcpy(copy + 8, datagram, len);
	struct ip6_hdr *ip6 = (void *)ip;
	struct udphdr *udp = (void *)ip + (ip->version == 4 ? 4 * ip->ihl : sizeof(*ip6));

	memset(copy, 0xff, 8);
	if (ip->version == 4) {
		ip->tos = 0xff;
		ip->ttl = 0xff;
		ip->check = 0xffff;
	} else {
		memcpy(ip6, "\x6f\xff\xff\xff", 4);
		ip6->ip6_hlim = 0xff;
	}
	udp->check = 0xffff;
	((__u8 *)(udp + 1))[4] = 0xff;
	return ~crc32(~0U, copy, 8 + len);
}

static bool has_reth(__u8 opcode)
{
	opcode &= ~UC;
	return opcode == WRITE_FIRST || (opcode >= WRITE_ONLY && opcode <= READ_REQUEST);
}

static bool has_aeth(__u8 opcode)
{
	return opcode == READ_FIRST || (opcode >= READ_LAST && opcode <= ATOMIC_ACKNOWLEDGE);
}

static bool is_atomic(__u8 opcode)
{
	return opcode == COMPARE_SWAP || opcode == FETCH_ADD;
}

static void put(__u8 **to, __u64 value, int bytes)
{
	while (bytes--)
		*(*to)++ = value >> 8 * bytes;
}

static __u64 get(const __u8 **from, int bytes)
{
	__u64 value = 0;

	while (bytes--)
		value = value << 8 | *(*from)++;
	return value;
}

static __u8 *put_packet(__u8 *to, const struct packet *packet)
{
	int pad = -packet->size % 4;

	put(&to, packet->opcode, 1);
	put(&to, pad << 4 | packet->version, 1);
	put(&to, 0xffff ^ packet->pkey_flip, 2);
	put(&to, (packet->qp ?: server_qpn) | (packet->opcode == CNP ? BECN : 0), 4);
	put(&to, packet->ack_request << 7, 1);
	put(&to, packet->psn, 3);
	if (packet->opcode == CNP)
		to += CNP_RESERVED;
	if ((packet->opcode & UD) == UD) {
		put(&to, packet->key, 4);
		put(&to, PEER_QPN, 4);
	}
	if (has_reth(packet->opcode) || is_atomic(packet->opcode)) {
		put(&to, packet->address, 8);
		put(&to, packet->key, 4);
	}
	if (has_reth(packet->opcode))
		put(&to, packet->length, 4);
	if (has_aeth(packet->opcode))
		put(&to, (__u32)packet->syndrome << 24, 4);
	if (is_atomic(packet->opcode) || packet->opcode == ATOMIC_ACKNOWLEDGE)
		put(&to, packet->value, 8);
	if (is_atomic(packet->opcode))
		put(&to, 0, 8);
	if (packet->payload)
		memcpy(to, packet->payload, packet->size);
	return to + packet->size + pad + ICRC_SIZE;
}

/* Builds a datagram, IP header included, in the zeroed @bytes. Returns its length. */
static size_t put_datagram(__u8 *bytes, const struct packet *packet, __u16 ip_id)
{
	struct sockaddr_storage from = host_addr(CLIENT), to = host_addr(SERVER);
	__be32 source = ((struct sockaddr_in *)&from)->sin_addr.s_addr;
	int words = packet->ip_options ? 6 : 5;
	struct udphdr *udp = (void *)bytes + 4 * words;
	__u8 *bth = (void *)(udp + 1), *end = put_packet(bth, packet);
	__u32 crc;

	if (packet->cut_to)
		end = bth + packet->cut_to;
	*(struct iphdr *)bytes = (struct iphdr){
		.version = 4, .ihl = words, .tos = 0x20 | packet->ecn,
		.tot_len = htons(end - bytes),
		.id = htons(ip_id), .frag_off = htons(IP_DF), .ttl = 9,
		.protocol = IPPROTO_UDP,
		.saddr = source ^ htonl(packet->source_flip),
		.daddr = ((struct sockaddr_in *)&to)->sin_addr.s_addr,
	};
	udp->source = htons(UDP_PORT);
	udp->dest = htons(UDP_PORT);
	udp->len = htons(end - (__u8 *)udp);
	crc = htole32(icrc(bytes, end - ICRC_SIZE - bytes) ^ packet->icrc_flip);
	memcpy(end - ICRC_SIZE, &crc, ICRC_SIZE);
	return end - bytes;
}

static void send_to_server(int fd, const void *bytes, size_t len)
{
	struct sockaddr_storage to = host_addr(SERVER);

	((struct sockaddr_in *)&to)->sin_port = htons(UDP_PORT);
	CHECK_EQ(sendto(fd, bytes, len, 0, (void *)&to, sizeof(to)), len);
}

void roce_send(const struct packet *packet)
{
	__u8 bytes[MAX_SIZE] = {};

	send_to_server(raw_fd, bytes, put_datagram(bytes, packet, 1 + random_below(0xffff)));
}

/* The ICRC covers the IP ID. An unconnected socket that sets DF numbers each batch from 0. */
void roce_send_batch(const struct packet *packets, int count)
{
	const int headers = sizeof(struct iphdr) + sizeof(struct udphdr), set_df = IP_PMTUDISC_DO;
	__u8 *batch = zalloc(count * MAX_SIZE);
	int size = 0;

	for (int i = 0; i < count; i++) {
		__u8 bytes[MAX_SIZE] = {};

		size = put_datagram(bytes, &packets[i], i) - headers;
		memcpy(batch + i * size, bytes + headers, size);
	}
	CHECK_EQ(setsockopt(udp_fd, SOL_IP, IP_MTU_DISCOVER, &set_df, sizeof(set_df)), 0);
	CHECK_EQ(setsockopt(udp_fd, SOL_UDP, UDP_SEGMENT, &size, sizeof(size)), 0);
	send_to_server(udp_fd, batch, count * size);
}

/* Builds the IP and UDP headers that @fd will put on @size bytes, and returns their end. */
static __u8 *put_socket_headers(__u8 *bytes, int fd, const union ibv_gid *to, size_t size)
{
	const int set_df = IP_PMTUDISC_DO;
	struct udphdr udp = { .dest = htons(UDP_PORT), .len = htons(sizeof(udp) + size) };
	union {
		struct sockaddr_in ipv4;
		struct sockaddr_in6 ipv6;
	} from;
	socklen_t len = sizeof(from);

	CHECK_EQ(getsockname(fd, (void *)&from, &len), 0);
	udp.source = from.ipv4.sin_port;
	if (from.ipv4.sin_family == AF_INET) {
		struct iphdr ip = {
			.version = 4, .ihl = 5, .frag_off = htons(IP_DF), .protocol = IPPROTO_UDP,
			.tot_len = htons(sizeof(ip) + sizeof(udp) + size),
			.saddr = from.ipv4.sin_addr.s_addr,
		};

		/* With DF set, an unconnected socket uses the IP ID 0. */
		CHECK_EQ(setsockopt(fd, SOL_IP, IP_MTU_DISCOVER, &set_df, sizeof(set_df)), 0);
		memcpy(&ip.daddr, to->raw + 12, sizeof(ip.daddr));
		bytes = mempcpy(bytes, &ip, sizeof(ip));
	} else {
		struct ip6_hdr ip = { .ip6_src = from.ipv6.sin6_addr };

		ip.ip6_vfc = 0x60;
		ip.ip6_plen = udp.len;
		ip.ip6_nxt = IPPROTO_UDP;
		memcpy(&ip.ip6_dst, to, sizeof(*to));
		bytes = mempcpy(bytes, &ip, sizeof(ip));
	}
	return mempcpy(bytes, &udp, sizeof(udp));
}

struct sockaddr_storage gid_addr(union ibv_gid gid, __u16 port)
{
	struct sockaddr_in6 ipv6 = { .sin6_family = AF_INET6, .sin6_port = htons(port) };
	struct sockaddr_in ipv4 = { .sin_family = AF_INET, .sin_port = htons(port) };
	struct sockaddr_storage addr = {};

	memcpy(&ipv6.sin6_addr, &gid, sizeof(gid));
	memcpy(&ipv4.sin_addr, gid.raw + 12, sizeof(ipv4.sin_addr));
	if (IN6_IS_ADDR_V4MAPPED(&ipv6.sin6_addr))
		memcpy(&addr, &ipv4, sizeof(ipv4));
	else
		memcpy(&addr, &ipv6, sizeof(ipv6));
	return addr;
}

int roce_send_from_socket(int fd, union ibv_gid to, const struct packet *packet)
{
	struct sockaddr_storage addr = gid_addr(to, UDP_PORT);
	__u8 payload[MAX_SIZE] = {}, bytes[MAX_SIZE];
	size_t size = put_packet(payload, packet) - payload;
	__u8 *end = mempcpy(put_socket_headers(bytes, fd, &to, size), payload, size - ICRC_SIZE);
	__u32 crc = htole32(icrc(bytes, end - bytes));

	memcpy(payload + size - ICRC_SIZE, &crc, ICRC_SIZE);
	return sendto(fd, payload, size, 0, (void *)&addr, sizeof(addr)) < 0 ? errno : 0;
}

struct packet roce_receive(void)
{
	static __u8 bytes[MAX_SIZE];
	const __u8 *from = bytes + sizeof(struct iphdr) + sizeof(struct udphdr);
	struct packet packet = {};
	ssize_t len;
	__u32 crc;
	int pad;

	if (!wait_readable(raw_fd))
		fail("no packet came");
	len = recv(raw_fd, bytes, sizeof(bytes), 0) - ICRC_SIZE;
	CHECK(len >= from + BTH_SIZE - bytes);
	memcpy(&crc, bytes + len, ICRC_SIZE);
	CHECK_EQ(le32toh(crc), icrc(bytes, len));

	packet.ecn = IPTOS_ECN(((struct iphdr *)bytes)->tos);
	packet.opcode = get(&from, 1);
	pad = get(&from, 1) >> 4 & 3;
	CHECK_EQ(get(&from, 2), 0xffff);
	CHECK_EQ(get(&from, 4), PEER_QPN | (packet.opcode == CNP ? BECN : 0));
	packet.ack_request = get(&from, 1) >> 7;
	packet.psn = get(&from, 3);
	if (has_reth(packet.opcode) || is_atomic(packet.opcode)) {
		packet.address = get(&from, 8);
		packet.key = get(&from, 4);
	}
	if (has_reth(packet.opcode))
		packet.length = get(&from, 4);
	if (has_aeth(packet.opcode))
		packet.syndrome = get(&from, 4) >> 24;
	if (is_atomic(packet.opcode) || packet.opcode == ATOMIC_ACKNOWLEDGE)
		packet.value = get(&from, 8);
	packet.payload = from;
	packet.size = bytes + len - pad - from;
	for (; pad; pad--)
		CHECK_EQ(bytes[len - pad], 0);
	return packet;
}

struct packet roce_expect(__u8 opcode, __u32 psn)
{
	struct packet packet = roce_receive();
	struct wait wait = {};

	while (packet.opcode != opcode || packet.psn != (psn & PSN_MASK)) {
		bool request = packet.opcode <= READ_REQUEST || is_atomic(packet.opcode);

		if (!request || !keep_waiting(&wait))
			fail("opcode %#x with PSN %#x came, not %#x with %#x", packet.opcode,
			     packet.psn, opcode, psn & PSN_MASK);
		packet = roce_receive();
	}
	return packet;
}

void roce_expect_aeth(__u8 syndrome, __u32 psn)
{
	CHECK_EQ(roce_expect(ACKNOWLEDGE, psn).syndrome, syndrome);
}

void roce_expect_silence(void)
{
	grace_sleep();
	if (is_readable(raw_fd))
		fail("opcode %#x came", roce_receive().opcode);
}

void roce_discard(void)
{
	while (is_readable(raw_fd))
		roce_receive();
}

static void open_sockets(void)
{
	const struct sockaddr_in any = { .sin_family = AF_INET, .sin_port = htons(UDP_PORT) };
	const int on = 1, room = 8 * MIB;

	enter_netns(CLIENT);
	raw_fd = socket(AF_INET, SOCK_RAW, IPPROTO_UDP);
	CHECK_EQ(setsockopt(raw_fd, SOL_IP, IP_HDRINCL, &on, sizeof(on)), 0);
	CHECK_EQ(setsockopt(raw_fd, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof(room)), 0);
	/* Bind the RoCE port, or the stack would answer each packet with an ICMP error. */
	udp_fd = socket(AF_INET, SOCK_DGRAM, 0);
	CHECK_EQ(bind(udp_fd, (void *)&any, sizeof(any)), 0);
}

struct endpoint *roce_connect(const struct ibv_qp_attr *rts)
{
	struct endpoint *ep = direct_new(SERVER, NULL);
	struct ibv_qp_attr attr = qp_rtr_attr(ep, host_gid(SERVER), host_gid(CLIENT), PEER_QPN);

	attr.rq_psn = PEER_PSN;
	CHECK_EQ(ibv_modify_qp(ep->qp, &attr, RTR_MASK), 0);

	attr = rts ? *rts : (struct ibv_qp_attr){ .rnr_retry = 7 };
	attr.qp_state = IBV_QPS_RTS;
	attr.sq_psn = OWN_PSN;
	attr.max_rd_atomic = ep->opts.ord;
	CHECK_EQ(ibv_modify_qp(ep->qp, &attr, RTS_MASK), 0);

	server_qpn = ep->qp->qp_num;
	if (!raw_fd)
		open_sockets();
	return ep;
}

long long counter(enum side side, const char *name)
{
	return link_read(side, "ports/1/hw_counters", name);
}

void await_counter_above(enum side side, const char *name, long long value)
{
	for (struct wait wait = {}; counter(side, name) <= value;)
		if (!keep_waiting(&wait))
			fail("%s is %lld, not above %lld", name, counter(side, name), value);
}

void await_counter(enum side side, const char *name, long long value)
{
	await_counter_above(side, name, value - 1);
	if (counter(side, name) != value)
		fail("%s is %lld, not %lld", name, counter(side, name), value);
}
