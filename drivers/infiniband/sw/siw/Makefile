# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
obj-$(CONFIG_RDMA_SIW) += siw.o

ccflags-y += -I$(src)

siw-y := main.o

siw-y += verbs/context.o verbs/counters.o verbs/cq.o verbs/device.o \
	 verbs/doorbell.o verbs/error.o verbs/key.o verbs/link.o \
	 verbs/mem_mgt.o verbs/mr.o verbs/notify.o verbs/opcode.o verbs/qp.o \
	 verbs/qp_state.o verbs/quota.o verbs/ring.o verbs/rq.o verbs/sched.o \
	 verbs/settings.o verbs/sq.o verbs/srq.o verbs/trace.o verbs/tx_page.o \
	 verbs/ulp_poll.o verbs/ulp_post.o

siw-$(CONFIG_INFINIBAND_ON_DEMAND_PAGING) += verbs/odp.o

siw-$(CONFIG_RDMA_SIW_FAULT_INJECTION) += verbs/inject.o verbs/inject_parse.o \
	verbs/inject_rule.o

siw-y += abi/siw.o abi/siw_entry.o

siw-$(CONFIG_RDMA_SIW_IWARP) += iwarp/backlog.o iwarp/close.o iwarp/cm.o \
	iwarp/conn.o iwarp/crc.o iwarp/gid.o iwarp/handshake.o iwarp/listen.o \
	iwarp/mpa.o iwarp/qp.o iwarp/rx.o iwarp/rx_skb.o iwarp/settings.o \
	iwarp/socket.o iwarp/stream.o iwarp/terminate.o iwarp/transport.o \
	iwarp/tx.o iwarp/tx_batch.o

siw-$(CONFIG_RDMA_SIW_DIRECT) += iwarp/direct.o

siw-$(CONFIG_RDMA_SIW_ROCE) += roce/av.o roce/cnp.o roce/defer.o \
	roce/multicast.o roce/nak.o roce/netns.o roce/pacer.o roce/path.o \
	roce/poll.o roce/qp.o roce/recovery.o roce/requester.o roce/responder.o \
	roce/rx.o roce/transport.o roce/tx_batch.o roce/tx_wait.o roce/ud.o \
	roce/udp.o roce/window.o roce/wire.o

ifdef CONFIG_RDMA_SIW_ROCE
siw-$(CONFIG_NETFILTER) += roce/filter.o
endif

ifdef CONFIG_RDMA_SIW_RXE
obj-$(CONFIG_RDMA_SIW) += rdma_rxe.o
siw-y += abi/rxe.o abi/rxe_entry.o
endif

ifdef CONFIG_RDMA_SIW_KUNIT_TEST
siw-y += tests/fixture.o tests/verbs.o
siw-$(CONFIG_RDMA_SIW_IWARP) += tests/iwarp.o
siw-$(CONFIG_RDMA_SIW_ROCE) += tests/roce.o
endif
