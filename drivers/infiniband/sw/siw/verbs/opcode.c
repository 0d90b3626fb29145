// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/* What each opcode and status of the rings stands for. */
#include "opcode.h"

const struct siw_opcode_def siw_opcodes[SIW_NUM_OPCODES] = {
	[SIW_OP_WRITE] = {
		.name = "write",
		.wc_opcode = IB_WC_RDMA_WRITE,
		.user = true,
		.kernel = true,
		.remote = true,
	},
	[SIW_OP_READ] = {
		.name = "read",
		.wc_opcode = IB_WC_RDMA_READ,
		.user = true,
		.kernel = true,
		.remote = true,
		.reads = true,
	},
	[SIW_OP_READ_LOCAL_INV] = {
		.name = "read_with_inv",
		.wc_opcode = IB_WC_RDMA_READ,
		.kernel = true,
		.remote = true,
		.reads = true,
	},
	[SIW_OP_SEND] = {
		.name = "send",
		.wc_opcode = IB_WC_SEND,
		.user = true,
		.kernel = true,
	},
	[SIW_OP_SEND_REMOTE_INV] = {
		.name = "send_with_inv",
		.wc_opcode = IB_WC_SEND,
		.user = true,
		.kernel = true,
	},
	[SIW_OP_RECEIVE] = {
		.name = "receive",
		.wc_opcode = IB_WC_RECV,
	},
	[SIW_OP_INVAL_STAG] = {
		.name = "local_inv",
		.wc_opcode = IB_WC_LOCAL_INV,
		.kernel = true,
		.local = true,
	},
	[SIW_OP_REG_MR] = {
		.name = "reg_mr",
		.wc_opcode = IB_WC_REG_MR,
		.kernel = true,
		.local = true,
	},
};

const enum ib_wc_status siw_wc_status[SIW_NUM_WC_STATUS] = {
	[SIW_WC_SUCCESS] = IB_WC_SUCCESS,
	[SIW_WC_LOC_LEN_ERR] = IB_WC_LOC_LEN_ERR,
	[SIW_WC_LOC_PROT_ERR] = IB_WC_LOC_PROT_ERR,
	[SIW_WC_LOC_QP_OP_ERR] = IB_WC_LOC_QP_OP_ERR,
	[SIW_WC_WR_FLUSH_ERR] = IB_WC_WR_FLUSH_ERR,
	[SIW_WC_BAD_RESP_ERR] = IB_WC_BAD_RESP_ERR,
	[SIW_WC_LOC_ACCESS_ERR] = IB_WC_LOC_ACCESS_ERR,
	[SIW_WC_REM_ACCESS_ERR] = IB_WC_REM_ACCESS_ERR,
	[SIW_WC_REM_INV_REQ_ERR] = IB_WC_REM_INV_REQ_ERR,
	[SIW_WC_GENERAL_ERR] = IB_WC_GENERAL_ERR,
};
