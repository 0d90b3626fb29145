// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/* What each opcode and status of the rings stands for. */
#include "opcode.h"

#define NOT_STOCK	(SIW_EXTENDED | SIW_KERNEL)
#define ANY		(SIW_STOCK | NOT_STOCK)

const struct siw_opcode_def siw_opcodes[SIW_NUM_OPCODES] = {
	[SIW_OP_WRITE] = {
		.name = "write",
		.wc_opcode = IB_WC_RDMA_WRITE,
		.posters = ANY,
		.remote = true,
		.writes = true,
	},
	[SIW_OP_READ] = {
		.name = "read",
		.wc_opcode = IB_WC_RDMA_READ,
		.posters = ANY,
		.remote = true,
		.reads = true,
	},
	[SIW_OP_READ_LOCAL_INV] = {
		.name = "read_with_inv",
		.wc_opcode = IB_WC_RDMA_READ,
		.posters = SIW_KERNEL,
		.remote = true,
		.reads = true,
	},
	[SIW_OP_SEND] = {
		.name = "send",
		.wc_opcode = IB_WC_SEND,
		.posters = ANY,
	},
	[SIW_OP_SEND_WITH_IMM] = {
		.name = "send_with_imm",
		.wc_opcode = IB_WC_SEND,
		.posters = NOT_STOCK,
		.feature = SIW_FEATURE_SEND_IMM,
		.immediate = true,
	},
	[SIW_OP_SEND_REMOTE_INV] = {
		.name = "send_with_inv",
		.wc_opcode = IB_WC_SEND,
		.posters = ANY,
	},
	[SIW_OP_FETCH_AND_ADD] = {
		.name = "fetch_and_add",
		.wc_opcode = IB_WC_FETCH_ADD,
		.posters = NOT_STOCK,
		.feature = SIW_FEATURE_ATOMICS,
		.remote = true,
		.reads = true,
		.atomic = true,
	},
	[SIW_OP_COMP_AND_SWAP] = {
		.name = "compare_and_swap",
		.wc_opcode = IB_WC_COMP_SWAP,
		.posters = NOT_STOCK,
		.feature = SIW_FEATURE_ATOMICS,
		.remote = true,
		.reads = true,
		.atomic = true,
	},
	[SIW_OP_RECEIVE] = {
		.name = "receive",
		.wc_opcode = IB_WC_RECV,
	},
	[SIW_OP_INVAL_STAG] = {
		.name = "local_inv",
		.wc_opcode = IB_WC_LOCAL_INV,
		.posters = NOT_STOCK,
		.local = true,
	},
	[SIW_OP_REG_MR] = {
		.name = "reg_mr",
		.wc_opcode = IB_WC_REG_MR,
		.posters = SIW_KERNEL,
		.local = true,
	},
	[SIW_OP_WRITE_WITH_IMM] = {
		.name = "write_with_imm",
		.wc_opcode = IB_WC_RDMA_WRITE,
		.posters = NOT_STOCK,
		.feature = SIW_FEATURE_WRITE_IMM,
		.remote = true,
		.writes = true,
		.immediate = true,
	},
	[SIW_OP_BIND_MW] = {
		.name = "bind_mw",
		.wc_opcode = IB_WC_BIND_MW,
		.posters = SIW_EXTENDED,
		.local = true,
	},
	[SIW_OP_RECEIVE_WRITE_IMM] = {
		.name = "receive_write_imm",
		.wc_opcode = IB_WC_RECV_RDMA_WITH_IMM,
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
	[SIW_WC_MW_BIND_ERR] = IB_WC_MW_BIND_ERR,
	[SIW_WC_RETRY_EXC_ERR] = IB_WC_RETRY_EXC_ERR,
	[SIW_WC_REM_OP_ERR] = IB_WC_REM_OP_ERR,
	[SIW_WC_RNR_RETRY_EXC_ERR] = IB_WC_RNR_RETRY_EXC_ERR,
};
