# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
#
# Builds "fuzzer" (clang), "replay" or "doorbell" (any compiler) in OUTPUT, from
# the driver's own source files.

OUTPUT ?= .
TOP := ../../../..
DRIVER := $(TOP)/drivers/infiniband/sw/siw
FUZZED := $(addprefix $(DRIVER)/,iwarp/handshake.c iwarp/mpa.c iwarp/rx.c \
	iwarp/terminate.c iwarp/tx.c verbs/grant.c verbs/key.c verbs/opcode.c \
	verbs/queue.c)
SOURCES := around.c target.c world.c $(FUZZED)
HEADERS := $(wildcard *.h $(DRIVER)/*.h $(DRIVER)/*/*.h)

FLAGS := -std=gnu11 -g -msse4.2 -Wall -Werror -Wno-address-of-packed-member \
	-fno-strict-aliasing -fno-sanitize-recover=all -include kernel.h \
	-I$(DRIVER) -I$(TOP)/include/uapi -I$(OUTPUT)/empty

$(OUTPUT)/replay $(OUTPUT)/doorbell: $(OUTPUT)/%: %.c $(SOURCES) $(HEADERS) $(OUTPUT)/empty
	$(CC) $(FLAGS) -fsanitize=address,undefined -o $@ $< $(SOURCES)

$(OUTPUT)/fuzzer: $(SOURCES) $(HEADERS) $(OUTPUT)/empty
	clang $(FLAGS) -O2 -fsanitize=fuzzer,address,undefined -o $@ $(SOURCES)

# kernel.h stands in for each of the kernel's headers.
$(OUTPUT)/empty: $(FUZZED) $(HEADERS)
	sed -n 's,^#include <\(\(linux\|net\|rdma\|trace\)/.*\)>,\1,p' $^ | \
		grep -v -e linux/types.h -e siw-abi.h | sort -u | \
		xargs -I{} install -D -m 644 /dev/null $@/{}
	touch $@
