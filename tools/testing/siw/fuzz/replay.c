// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/* Runs a fuzz target on the files that it is given, with any compiler. */
#include <stdio.h>

#include "target.h"

int main(int argc, char **argv)
{
	static u8 input[1 << 16];

	assert(argc > 1);
	for (int i = 1; i < argc; i++) {
		FILE *file = fopen(argv[i], "rb");

		assert(file);
		fuzz_one(input, fread(input, 1, sizeof(input), file));
		fclose(file);
	}
	printf("%d inputs\n", argc - 1);
	return 0;
}
