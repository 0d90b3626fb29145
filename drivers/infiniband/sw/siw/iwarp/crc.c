// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/* Finds the FPDUs in the received stream and checks their CRCs, before anything is parsed. */
#include <linux/minmax.h>

#include "crc.h"
#include "fpdu.h"

/* The CRC32C of any message that ends with its own, correct CRC. */
#define MPA_CRC_RESIDUE	0xb798b438

/* Check the next @length bytes of the stream, which may begin and end anywhere in an FPDU. */
void siw_crc_check(struct siw_crc_check *check, const u8 *data, u32 length)
{
	while (length && !check->failed) {
		u32 part;

		if (!check->seen) {
			check->size = data[0];
			check->crc = MPA_CRC_SEED;
			if (unlikely(length == 1)) {
				check->crc = crc32c(check->crc, data, 1);
				check->seen = 1;
				return;
			}
		}
		if (check->seen < MPA_LENGTH_SIZE)
			check->size = siw_fpdu_size(MPA_LENGTH_SIZE + (check->size << 8) +
						    data[1 - check->seen]);

		part = min(length, check->size - check->seen);
		check->crc = crc32c(check->crc, data, part);
		check->seen += part;
		if (check->seen < check->size)
			return;

		check->failed = check->crc != MPA_CRC_RESIDUE;
		if (likely(!check->failed)) {
			check->verified += check->size;
			check->seen = 0;
		}
		data += part;
		length -= part;
	}
}
