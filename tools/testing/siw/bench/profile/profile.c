// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/*
 * A QEMU plugin that counts a guest's instructions by function, between the
 * load generator's two marks. Its argument, "symbols=FILE", names a copy of the
 * guest's /proc/kallsyms. The guest has one processor.
 */
#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../load/mark.h"
#include "qemu.h"

#define MAX_BLOCKS	4000000
#define MAX_SYMBOLS	1000000
#define LINES		30

int qemu_plugin_version = 4;

static struct block {
	uint64_t address;
	uint64_t length;
	uint64_t runs;
} blocks[MAX_BLOCKS];

static struct symbol {
	uint64_t address;
	uint64_t instructions;
	char name[64];
	char module[32];
} symbols[MAX_SYMBOLS];

static size_t num_blocks, num_symbols;
static char *symbols_file;

static int compare(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static int by_address(const void *a, const void *b)
{
	return compare(((struct symbol *)a)->address, ((struct symbol *)b)->address);
}

static int by_cost(const void *a, const void *b)
{
	return compare(((struct symbol *)b)->instructions, ((struct symbol *)a)->instructions);
}

static int contains(const void *address, const void *element)
{
	const struct symbol *symbol = element;

	if (*(uint64_t *)address < symbol->address)
		return -1;
	return symbol + 1 < symbols + num_symbols && *(uint64_t *)address >= symbol[1].address;
}

static void read_symbols(void)
{
	FILE *file = fopen(symbols_file, "r");
	struct symbol *symbol = symbols;
	char line[1024];

	if (!file)
		err(1, "%s", symbols_file);
	*symbol++ = (struct symbol){ .name = "(user)", .module = "(user)" };
	while (symbol < symbols + MAX_SYMBOLS && fgets(line, sizeof(line), file)) {
		*symbol = (struct symbol){ .module = "[kernel]" };
		if (sscanf(line, "%lx %*[tTwW] %63s %31s", &symbol->address, symbol->name,
			   symbol->module) >= 2)
			symbol++;
	}
	fclose(file);
	num_symbols = symbol - symbols;
	qsort(symbols, num_symbols, sizeof(*symbols), by_address);
}

static void start(unsigned int cpu, void *data)
{
	for (size_t i = 0; i < num_blocks; i++)
		blocks[i].runs = 0;
}

/* Uses the counts up. They are sorted, so those that are 0 come last. */
static void show_modules(uint64_t total)
{
	struct symbol *end = symbols;

	while (end->instructions)
		end++;
	for (struct symbol *first = symbols; first < end; first++) {
		uint64_t sum = 0;

		for (struct symbol *each = first; each < end; each++) {
			if (!strcmp(each->module, first->module)) {
				sum += each->instructions;
				each->instructions = 0;
			}
		}
		if (sum)
			fprintf(stderr, "%8.2f%% all_of_%s\n", 100.0 * sum / total, first->module);
	}
}

static void stop(unsigned int cpu, void *data)
{
	uint64_t total = 0;

	read_symbols();
	for (struct block *block = blocks; block < blocks + num_blocks; block++) {
		struct symbol *symbol = bsearch(&block->address, symbols, num_symbols,
						sizeof(*symbols), contains);

		symbol->instructions += block->runs * block->length;
		total += block->runs * block->length;
	}
	qsort(symbols, num_symbols, sizeof(*symbols), by_cost);
	for (int i = 0; i < LINES; i++)
		fprintf(stderr, "%8.2f%% %s\n", 100.0 * symbols[i].instructions / total,
			symbols[i].name);
	show_modules(total);
}

static void count(unsigned int cpu, void *block)
{
	((struct block *)block)->runs++;
}

static void translated(uint64_t id, void *tb)
{
	struct block *block = &blocks[num_blocks++];

	if (num_blocks > MAX_BLOCKS)
		errx(1, "profile: too much code; ask for fewer rows");
	block->address = qemu_plugin_tb_vaddr(tb);
	block->length = qemu_plugin_tb_n_insns(tb);
	qemu_plugin_register_vcpu_tb_exec_cb(tb, count, 0, block);

	for (size_t i = 0; i < block->length; i++) {
		uint64_t code = 0;

		qemu_plugin_insn_data(qemu_plugin_tb_get_insn(tb, i), &code, sizeof(code));
		if (code == MARK_START || code == MARK_STOP)
			qemu_plugin_register_vcpu_tb_exec_cb(tb, code == MARK_START ? start : stop,
							     0, NULL);
	}
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	if (argc != 1 || sscanf(argv[0], "symbols=%m[^\n]", &symbols_file) != 1)
		return -1;
	qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
	return 0;
}
