// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/* An input is struct setup, and then a script for peer.c or for pair.c. */
#include "../target.h"
#include "side.h"

static const u8 *next, *end;

bool input_left(void)
{
	return next != end;
}

u8 input_byte(void)
{
	return input_left() ? *next++ : 0;
}

u32 input_word(void)
{
	u32 word = 0;

	for (int i = 0; i < sizeof(word); i++)
		word = word << 8 | input_byte();
	return word;
}

int fuzz_one(const u8 *data, size_t size)
{
	struct setup setup;

	if (size < sizeof(setup))
		return 0;

	memcpy(&setup, data, sizeof(setup));
	next = data + sizeof(setup);
	end = data + size;
	now_us = 1;
	if (setup.pair)
		fuzz_pair(setup);
	else
		fuzz_peer(setup);
	return 0;
}
