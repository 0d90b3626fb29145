/* SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause */
/*
 * The boundary between the verbs core and a transport, and the only header of the core that
 * a transport includes.
 *
 * The core decides what a request means: its order, its access to memory, its completion
 * and its errors. A transport moves bytes, and recovers from their loss.
 *
 * A call that returns enum siw_error has already marked the request at fault, if there is
 * one. It leaves the QP's state alone, because a transport may first have to tell the peer.
 * The transport then passes the error to siw_qp_error().
 *
 * A call that reads or stores bytes of an MR may also return SIW_ERR_PAGE_FAULT, which is not
 * an error. The core has then begun to bring in a page, and will poll the QP again. The
 * transport must repeat the call in that poll, before it goes on to anything later.
 */
#ifndef SIW_TRANSPORT_H
#define SIW_TRANSPORT_H

#include "types.h"

struct page_frag;

/**
 * struct siw_transport - the calls from the core into a transport
 * @ops: its device operations for the RDMA core, with query_port and the size of a QP
 * @qp_types: BIT(IB_QPT_*) for each type of QP that it supports
 * @unique_qpns: its devices may share addresses, so they must not share QP numbers
 * @completes_early: a request may complete before the peer has accepted it, so an error
 *	raises its asynchronous event even if a completion could report it
 * @init: called when the module loads
 * @exit: called when the module unloads, once all devices are gone
 * @alloc_device: allocate the structure that embeds struct siw_device, or return NULL
 * @setup_device: prepare a device that is not yet registered, or refuse its interface
 * @cleanup_device: free what is left of a device that has no users; this is called even
 *	if @setup_device was not, or has failed
 * @update_gids: optional; IP addresses have changed; return whether the GID table did
 * @create_qp: optional; initialize the transport's part of a QP that nothing can find yet
 * @destroy_qp: optional; the QP is in RESET and can no longer be found; wait until the
 *	transport cannot touch it again
 * @modify_qp: validate the attributes, take the QP lock, and apply them with
 *	siw_qp_set_attrs() and siw_qp_set_state()
 * @query_qp: fill in the attributes that the core does not keep; the QP lock is held
 * @poll_qp: send and receive for one budget, and return whether more is ready; bottom
 *	halves are disabled, and the QP lock is not held
 * @stop_qp: the QP has entered ERR or RESET for the given reason; the QP lock is held, and
 *	its queues must not be used once that lock is released; call siw_qp_hold_flush() if
 *	its bytes may still leave this host
 * @describe_qp: add the connection to a dump for "rdma resource", and return nonzero if it
 *	did not fit; the QP lock is held
 */
struct siw_transport {
	const struct ib_device_ops *ops;
	u32 qp_types;
	bool unique_qpns;
	bool completes_early;

	int (*init)(void);
	void (*exit)(void);

	struct siw_device *(*alloc_device)(struct net *net);
	int (*setup_device)(struct siw_device *dev);
	void (*cleanup_device)(struct siw_device *dev);
	bool (*update_gids)(struct siw_device *dev);

	void (*create_qp)(struct siw_qp *qp);
	void (*destroy_qp)(struct siw_qp *qp);
	int (*modify_qp)(struct siw_qp *qp, struct ib_qp_attr *attr, int mask);
	void (*query_qp)(struct siw_qp *qp, struct ib_qp_attr *attr);
	bool (*poll_qp)(struct siw_qp *qp);
	void (*stop_qp)(struct siw_qp *qp, enum siw_error reason);
	int (*describe_qp)(struct siw_qp *qp, struct sk_buff *msg);
};

#define to_siw_device(device)	container_of(device, struct siw_device, ibdev)
#define to_siw_qp(qp)		container_of(qp, struct siw_qp, ibqp)

/* Devices */

/**
 * siw_device_get_net() - take a reference to the namespace of a device's interface
 * @dev: the device, which holds its interface but not that namespace
 *
 * Context: Any.
 * Return: the namespace, for put_net(), or NULL if it or the interface is going away.
 */
struct net *siw_device_get_net(const struct siw_device *dev);

/**
 * siw_query_port() - fill in the port attributes that follow from the interface
 * @ibdev: the device
 * @port: its one port
 * @attr: the caller adds the length of the GID table, and may change the rest
 *
 * Context: Process context; may sleep.
 */
void siw_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr);

/**
 * siw_count() - add to a counter
 * @dev: the device
 * @counter: an enum siw_counter, or one of the transport's own
 * @n: the amount
 *
 * Context: Any.
 */
static inline void siw_count(struct siw_device *dev, unsigned int counter, u32 n)
{
	this_cpu_add(dev->stats->value[counter], n);
}

/**
 * siw_count_error() - add one to the counter that the table of errors gives
 * @dev: the device
 * @error: why a connection has closed, or an unreliable message was dropped
 *
 * Context: Any.
 */
void siw_count_error(struct siw_device *dev, enum siw_error error);

/* A u32 in a transport's device that is a file in /sys/class/infiniband/<link>/settings/. */
struct siw_setting {
	struct device_attribute attr;
	size_t offset;
	u32 min;
	u32 max;
};

/* Define siw_setting_<field> for the member settings.<field> of the device structure @type. */
#define SIW_SETTING(type, field, low, high)					\
	static struct siw_setting siw_setting_##field = {			\
		.attr.attr = { .name = #field, .mode = 0644 },			\
		.attr.show = siw_setting_show,					\
		.attr.store = siw_setting_store,				\
		.offset = offsetof(type, settings.field),			\
		.min = (low),							\
		.max = (high),							\
	}

/**
 * siw_setting_show() - the sysfs read method of SIW_SETTING()
 * @device: the RDMA device
 * @attr: the setting
 * @buf: for the text
 *
 * Context: Process context.
 * Return: the length of the text.
 */
ssize_t siw_setting_show(struct device *device, struct device_attribute *attr, char *buf);

/**
 * siw_setting_store() - the sysfs write method of SIW_SETTING()
 * @device: the RDMA device
 * @attr: the setting
 * @buf: the text
 * @count: its length
 *
 * Context: Process context. Takes no lock, so readers of the value use READ_ONCE().
 * Return: @count, or -EINVAL after logging the values that the setting takes.
 */
ssize_t siw_setting_store(struct device *device, struct device_attribute *attr, const char *buf,
			  size_t count);

/**
 * siw_ah_respond() - tell a process the number of the address handle that it is creating
 * @ah: the address handle
 * @udata: the command of the process, or NULL for a kernel ULP
 *
 * Context: Any if @udata is NULL; otherwise process context, and may sleep.
 * Return: 0 or a negative errno.
 */
int siw_ah_respond(const struct siw_ah *ah, struct ib_udata *udata);

/* Finding and locking QPs */

/**
 * siw_qp_find() - look up a QP, and take a reference
 * @dev: the device
 * @qpn: the QP number
 *
 * Context: Any.
 * Return: the QP, for siw_qp_put(), or NULL.
 */
struct siw_qp *siw_qp_find(struct siw_device *dev, u32 qpn);

/**
 * siw_qp_peek() - look up a QP without taking a reference
 * @dev: the device
 * @qpn: the QP number
 *
 * Context: Under a lock of the transport that its destroy_qp method waits for.
 * Return: the QP, or NULL.
 */
static inline struct siw_qp *siw_qp_peek(struct siw_device *dev, u32 qpn)
{
	return xa_load(&dev->qps, qpn);
}

/**
 * siw_qp_get() - take a further reference, for which destroying the QP waits
 * @qp: the QP
 *
 * Context: Any.
 */
static inline void siw_qp_get(struct siw_qp *qp)
{
	refcount_inc(&qp->refs);
}

/**
 * siw_qp_put() - drop a reference
 * @qp: the QP
 *
 * Context: Any.
 */
void siw_qp_put(struct siw_qp *qp);

/**
 * siw_qp_lock() - take the QP lock, and disable bottom halves
 * @qp: the QP
 *
 * Context: Process or softirq context. The lock nests inside the transport's own locks.
 */
static inline void siw_qp_lock(struct siw_qp *qp) __acquires(&qp->qp_lock)
{
	spin_lock_bh(&qp->qp_lock);
}

/**
 * siw_qp_unlock_notify() - notify the CQs of new completions, then drop the QP lock
 * @qp: the QP
 *
 * Context: QP lock held. Calls the completion handlers of kernel ULPs, once for all the
 * completions that were made under the lock.
 */
void siw_qp_unlock_notify(struct siw_qp *qp) __releases(&qp->qp_lock);

/* For lockdep_assert() and rcu_dereference_protected(). */
#define siw_qp_lock_is_held(qp)	lockdep_is_held(&(qp)->qp_lock)

/**
 * siw_qp_gfp() - choose the allocation flags for a QP's data path
 * @qp: the QP
 *
 * Context: Any.
 * Return: atomic flags. A kernel ULP may be swapping, so it gets the memory reserves too.
 */
static inline gfp_t siw_qp_gfp(const struct siw_qp *qp)
{
	return GFP_ATOMIC | __GFP_NOWARN | (qp->is_user ? 0 : __GFP_MEMALLOC);
}

/**
 * siw_tx_page_refill() - skb_page_frag_refill() for a page in which packets are built
 * @size: the room that is needed
 * @frag: the page, whose first bytes may be skipped
 * @gfp: allocation flags
 *
 * Context: Any that @gfp allows.
 * Return: false if there is no memory.
 */
bool siw_tx_page_refill(u32 size, struct page_frag *frag, gfp_t gfp);

/**
 * siw_qp_belongs_to_caller() - check that the calling process may connect a QP
 * @qp: the QP
 *
 * Context: Process context.
 * Return: whether the calling process created @qp, or another one of the same user did.
 */
bool siw_qp_belongs_to_caller(const struct siw_qp *qp);

/**
 * siw_qp_takes_immediate() - check that a QP's completions can carry immediate data
 * @qp: the QP
 *
 * Context: Any.
 * Return: false if the transport must refuse messages that have any.
 */
bool siw_qp_takes_immediate(const struct siw_qp *qp);

/* Having the transport's poll_qp method called */

/**
 * siw_qp_poll() - poll a QP now, for a few budgets, and leave the rest to a worker
 * @qp: the QP
 *
 * Context: Process context, without the QP lock; may sleep.
 */
void siw_qp_poll(struct siw_qp *qp);

/**
 * siw_qp_schedule() - poll a QP soon, in softirq on this CPU
 * @qp: the QP
 *
 * Context: Any, under any lock.
 */
void siw_qp_schedule(struct siw_qp *qp);

/**
 * siw_qp_queue_work() - poll a QP in a worker, as when a budget has run out
 * @qp: the QP
 *
 * Context: Any, under any lock.
 */
void siw_qp_queue_work(struct siw_qp *qp);

/**
 * siw_qp_back_off() - poll a QP from a timer, to wait for something that gives no signal
 * @qp: the QP
 * @delay_us: the last delay, which is doubled within 16 us to 8 ms; zero it after the wait
 *
 * Context: QP lock held.
 */
void siw_qp_back_off(struct siw_qp *qp, u32 *delay_us);

/**
 * siw_qp_poll_at() - poll a QP from a timer, at a given time or before
 * @qp: the QP
 * @time: as from ktime_get(); a poll that comes earlier must ask again
 *
 * Context: QP lock held.
 */
void siw_qp_poll_at(struct siw_qp *qp, ktime_t time);

/* The states of a QP */

/**
 * siw_qp_may_modify() - make the checks of ib_modify_qp() that need the QP lock
 * @qp: the QP
 * @attr: the new attributes
 * @mask: IB_QP_* for those that are valid
 *
 * Context: QP lock held.
 * Return: false if @qp is being destroyed, or is not in the state that the caller named.
 */
bool siw_qp_may_modify(const struct siw_qp *qp, const struct ib_qp_attr *attr, int mask);

/**
 * siw_qp_set_attrs() - apply the attributes that the core keeps, and @qp->check_access
 * @qp: the QP, still in its old state
 * @attr: the new attributes
 * @mask: IB_QP_* for those that are valid
 *
 * The core keeps the access flags, the READ depths and the wish for an SQ_DRAINED event.
 *
 * Context: QP lock held.
 */
void siw_qp_set_attrs(struct siw_qp *qp, const struct ib_qp_attr *attr, int mask);

/**
 * siw_qp_set_state() - make a transition that the transport has validated
 * @qp: the QP
 * @state: the new state; ERR and RESET call the transport's stop_qp method
 *
 * Context: QP lock held.
 */
void siw_qp_set_state(struct siw_qp *qp, enum ib_qp_state state);

/**
 * siw_qp_error() - move a QP to ERR, unless it is there already
 * @qp: the QP
 * @error: the reason
 *
 * This calls the transport's stop_qp method. A worker then flushes the queues, and raises
 * the asynchronous event that goes with @error.
 *
 * Context: QP lock held.
 */
void siw_qp_error(struct siw_qp *qp, enum siw_error error);

/**
 * siw_qp_event() - have a worker raise an asynchronous event
 * @qp: the QP
 * @event: the event
 *
 * Context: QP lock held.
 */
void siw_qp_event(struct siw_qp *qp, enum ib_event_type event);

/**
 * siw_qp_hold_flush() - report that a stopped QP's bytes may still leave this host
 * @qp: the QP
 *
 * A ULP that sees a flush may repeat the request on another path, and then write newer
 * data. An old copy that arrived after that would undo the write. So the flush and its
 * events wait for siw_qp_release_flush(), and so do the calls that move the QP to ERR or
 * RESET, or destroy it. The transport must bound that wait.
 *
 * Context: QP lock held.
 */
void siw_qp_hold_flush(struct siw_qp *qp);

/**
 * siw_qp_release_flush() - undo one siw_qp_hold_flush()
 * @qp: the QP
 *
 * Context: QP lock held.
 */
void siw_qp_release_flush(struct siw_qp *qp);

/**
 * siw_qp_wait_for_worker() - wait for the flush and the events that are already queued
 * @qp: the QP
 *
 * Context: Process context, without the QP lock; may sleep.
 */
void siw_qp_wait_for_worker(struct siw_qp *qp);

/*
 * The requester
 *
 * A request is started by siw_sq_next(), retired by siw_sq_retire(), and completed by
 * siw_sq_complete(). A pointer to it is valid until it is retired and, if it is a READ or
 * an atomic, answered; or until the QP lock is released after the stop_qp method.
 */

/**
 * struct siw_sq_limits - what a transport can send on a QP
 * @unsupported: BIT_ULL(IB_WR_*) for the opcodes that fail
 * @peer_lacks: those of @unsupported that fail only because of the peer
 * @states: BIT(IB_QPS_*) for the states in which requests start
 * @retransmits: a request's memory is read again until the request is retired
 * @no_masks: a masked atomic fails, unless it does the same as an atomic without masks
 * @reads_full: no further READ or atomic may start for now
 */
struct siw_sq_limits {
	u64 unsupported;
	u64 peer_lacks;
	u8 states;
	bool retransmits;
	bool no_masks;
	bool reads_full;
};

/**
 * siw_sq_next() - start the next request, if its turn has come
 * @qp: the QP
 * @limits: what the transport can send
 *
 * This applies fences and checks the request's memory, so an invalid request sends nothing.
 * It fails the QP once the requests before it have finished. A local request, such as
 * IB_WR_REG_MR, has been executed when it is returned: the caller only charges its budget,
 * and must not keep the pointer.
 *
 * Context: QP lock held. May call siw_qp_error().
 * Return: the request; NULL if there is none; or ERR_PTR(-EAGAIN) if it must wait for
 * earlier ones, or the QP has failed.
 */
struct siw_wqe *siw_sq_next(struct siw_qp *qp, const struct siw_sq_limits *limits);

/**
 * siw_sq_retire() - hand back a request, and all before it, as sent for good
 * @qp: the QP
 * @wqe: the request, which may be retired already if it awaits its response
 *
 * Context: QP lock held.
 */
void siw_sq_retire(struct siw_qp *qp, const struct siw_wqe *wqe);

/**
 * siw_sq_complete() - complete, in order, the requests that are retired and answered
 * @qp: the QP
 *
 * Context: QP lock held. Calls siw_qp_error() if the CQ overflows.
 * Return: SIW_ERR_CQ_OVERFLOW in that case, after which the caller must accept no more work.
 */
enum siw_error siw_sq_complete(struct siw_qp *qp);

/**
 * siw_sq_drained() - check whether a QP in SQD has finished its requests
 * @qp: the QP
 * @limits: if requests start in SQD, those that are only posted must finish too
 *
 * Context: QP lock held.
 * Return: true, once, after queuing the SQ_DRAINED event if the ULP asked for it.
 */
bool siw_sq_drained(struct siw_qp *qp, const struct siw_sq_limits *limits);

/**
 * siw_sq_progress() - count the requests that have left the send queue
 * @qp: the QP
 *
 * Context: QP lock held.
 * Return: a number that wraps, and is good only for comparing with an earlier one.
 */
static inline u32 siw_sq_progress(const struct siw_qp *qp)
{
	return qp->sq.active.tail;
}

/**
 * siw_sq_half_full() - check whether a stream of requests will soon have to wait
 * @qp: the QP
 *
 * Context: QP lock held.
 * Return: whether started requests that are not retired fill more than half of the queue.
 */
static inline bool siw_sq_half_full(const struct siw_qp *qp)
{
	return qp->sq.started - qp->sq.retired > qp->sq.active.size / 2;
}

/**
 * siw_sq_oldest() - find the oldest started request that is not retired
 * @qp: the QP
 *
 * Context: QP lock held.
 * Return: the request, which is never a local one, or NULL.
 */
struct siw_wqe *siw_sq_oldest(struct siw_qp *qp);

/**
 * siw_sq_oldest_read() - find the oldest READ or atomic that awaits its response
 * @qp: the QP
 *
 * Context: QP lock held.
 * Return: the request, which may be retired, or NULL.
 */
struct siw_wqe *siw_sq_oldest_read(struct siw_qp *qp);

/**
 * siw_sq_after() - walk over the started requests that have not completed
 * @qp: the QP
 * @wqe: the previous request, or NULL to get the first
 *
 * Context: QP lock held.
 * Return: the next request that is not a local one, or NULL.
 */
struct siw_wqe *siw_sq_after(struct siw_qp *qp, const struct siw_wqe *wqe);

/**
 * siw_wqe_copy_out() - read part of the payload of a SEND or WRITE
 * @qp: the QP
 * @wqe: the request, whose payload is inline or in its SGEs
 * @offset: into the payload
 * @to: the destination
 * @length: at most @wqe->length - @offset
 *
 * Context: QP lock held.
 * Return: an error if the request's memory has been deregistered.
 */
enum siw_error siw_wqe_copy_out(struct siw_qp *qp, struct siw_wqe *wqe, u32 offset, void *to,
				u32 length);

/**
 * siw_wqe_atomic() - get the operands of an atomic or an ATOMIC WRITE
 * @wqe: the request
 * @atomic: filled in
 *
 * Context: QP lock held.
 */
void siw_wqe_atomic(const struct siw_wqe *wqe, struct siw_atomic *atomic);

/**
 * siw_wqe_rdma_flush() - get the operands of an RDMA FLUSH
 * @wqe: the request
 *
 * Context: QP lock held.
 * Return: the operands, which are part of @wqe.
 */
const struct siw_rdma_flush *siw_wqe_rdma_flush(const struct siw_wqe *wqe);

/**
 * siw_wqe_place() - store part of the response to a READ or an atomic
 * @qp: the QP
 * @wqe: the request
 * @offset: into its SGEs
 * @from: the data
 * @length: at most @wqe->length - @offset
 *
 * Context: QP lock held.
 * Return: an error if the request's memory has been deregistered.
 */
enum siw_error siw_wqe_place(struct siw_qp *qp, struct siw_wqe *wqe, u32 offset,
			     const void *from, u32 length);

/**
 * siw_wqe_answered() - report that all of the response to a READ or an atomic is placed
 * @qp: the QP
 * @wqe: the request
 *
 * Context: QP lock held.
 * Return: an error if the request should invalidate its key, and cannot.
 */
enum siw_error siw_wqe_answered(struct siw_qp *qp, struct siw_wqe *wqe);

/**
 * siw_wqe_fail() - mark a request as the one at fault
 * @wqe: the request, which will complete with the status that goes with @error
 * @error: what went wrong
 *
 * Context: QP lock held.
 * Return: @error, for siw_qp_error().
 */
static inline enum siw_error siw_wqe_fail(struct siw_wqe *wqe, enum siw_error error)
{
	wqe->wc_error = error;
	return error;
}

/*
 * The responder
 *
 * A struct ib_sge names the memory that the peer asks for, with the rkey in its lkey.
 */

/**
 * siw_recv_begin() - make sure that the QP has a receive for the message that is arriving
 * @qp: the QP
 * @length: how much of the message the receive must hold so far
 *
 * The QP keeps its receive until siw_recv_end(), so call this for each packet.
 *
 * Context: QP lock held. May call the event handler of an SRQ.
 * Return: SIW_ERR_NO_RECEIVE if none is posted, which need not be fatal; SIW_ERR_TOO_LONG;
 * or the error of a receive that is invalid.
 */
enum siw_error siw_recv_begin(struct siw_qp *qp, u64 length);

/**
 * siw_recv_place() - store part of a message in the QP's receive
 * @qp: the QP
 * @offset: into the message
 * @from: the data
 * @length: with @offset, at most what siw_recv_begin() has accepted
 *
 * Context: QP lock held.
 * Return: an error if the receive's memory may not be written.
 */
enum siw_error siw_recv_place(struct siw_qp *qp, u32 offset, const void *from, u32 length);

/**
 * siw_recv_end() - complete the QP's receive
 * @qp: the QP
 * @info: what the message said; with IB_WC_WITH_INVALIDATE, that key is invalidated first
 *
 * A receive that was too short completes with its error. UD survives that way.
 *
 * Context: QP lock held. Calls siw_qp_error() if the CQ overflows.
 * Return: SIW_ERR_INVALIDATE or SIW_ERR_CQ_OVERFLOW if there is no completion.
 */
enum siw_error siw_recv_end(struct siw_qp *qp, const struct siw_wc_info *info);

/**
 * siw_remote_write() - store part of a peer's RDMA WRITE
 * @qp: the QP
 * @target: all of which must be granted, or else no byte is stored
 * @offset: into @target
 * @from: the data
 * @length: at most @target->length - @offset
 *
 * Context: QP lock held.
 * Return: one of SIW_ERR_WRITE_* if access is denied.
 */
enum siw_error siw_remote_write(struct siw_qp *qp, const struct ib_sge *target, u32 offset,
				const void *from, u32 length);

/**
 * siw_remote_read_check() - validate a peer's RDMA READ when it arrives
 * @qp: the QP
 * @source: the memory that it asks for
 *
 * Context: QP lock held.
 * Return: one of SIW_ERR_READ_* if it is too long, or access is denied.
 */
enum siw_error siw_remote_read_check(struct siw_qp *qp, const struct ib_sge *source);

/**
 * siw_remote_read() - fetch part of the response to a peer's RDMA READ
 * @qp: the QP
 * @source: the memory that it asks for
 * @offset: into @source
 * @to: the destination
 * @length: at most @source->length - @offset
 *
 * Context: QP lock held.
 * Return: one of SIW_ERR_READ_* if access has been withdrawn since the check.
 */
enum siw_error siw_remote_read(struct siw_qp *qp, const struct ib_sge *source, u32 offset,
			       void *to, u32 length);

/**
 * siw_remote_atomic() - execute a peer's atomic or ATOMIC WRITE
 * @qp: the QP
 * @addr: of the 64-bit word
 * @rkey: its key
 * @atomic: the operands
 * @original: set to the word's previous value, or to 0 for an ATOMIC WRITE
 *
 * Context: QP lock held.
 * Return: one of SIW_ERR_ATOMIC_* if access is denied or the word is misaligned.
 */
enum siw_error siw_remote_atomic(struct siw_qp *qp, u64 addr, u32 rkey,
				 const struct siw_atomic *atomic, u64 *original);

/**
 * siw_remote_flush() - execute a peer's RDMA FLUSH
 * @qp: the QP
 * @addr: the start of the range
 * @rkey: its key
 * @flush: the operands
 *
 * Context: QP lock held.
 * Return: one of SIW_ERR_FLUSH_* if access is denied, or SIW_ERR_OPCODE for invalid operands.
 */
enum siw_error siw_remote_flush(struct siw_qp *qp, u64 addr, u32 rkey,
				const struct siw_rdma_flush *flush);

/* Tracepoints that every transport emits */

/**
 * siw_trace_conn_state() - trace that a connection has entered a state
 * @dev: the device
 * @id: the transport's number for the connection
 * @state: the transport's name for the state
 *
 * Context: Any.
 */
void siw_trace_conn_state(struct siw_device *dev, u32 id, const char *state);

/**
 * siw_trace_conn_end() - trace why a connection is closing
 * @dev: the device
 * @id: the transport's number for the connection
 * @qp: its QP, or NULL
 * @peer: the peer's address and port
 * @reason: the reason
 * @err: the socket's negative errno, or 0
 *
 * Context: Any.
 */
void siw_trace_conn_end(struct siw_device *dev, u32 id, const struct siw_qp *qp,
			const struct sockaddr_storage *peer, enum siw_error reason, int err);

/**
 * siw_trace_terminate() - trace a message that closes a connection with an error
 * @dev: the device
 * @id: the transport's number for the connection
 * @sent: this end sends the message, or else has received it
 * @cause: a layer of 4 bits, a type of 4 bits and a code of 8 bits, as the wire has them
 * @reason: what @cause stands for
 *
 * Context: Any.
 */
void siw_trace_terminate(struct siw_device *dev, u32 id, bool sent, u16 cause,
			 enum siw_error reason);

#endif /* SIW_TRANSPORT_H */
