# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
#
# Every script is a test and every C file a program that a script runs, except
# for the support code in lib*. Outside a kernel tree, OUTPUT names the
# directory to build in. The module in kmod is built against the headers in
# KDIR, by default the running kernel's; TEST_GEN_MODS_DIR= leaves it out.

SUPPORT_SRCS := $(wildcard lib*.c)
HEADERS := $(wildcard *.h)

TEST_FILES := $(wildcard lib*.sh *.py *.txt)
TEST_PROGS := $(sort $(filter-out $(TEST_FILES),$(wildcard *.sh)))
TEST_GEN_FILES := $(basename $(filter-out $(SUPPORT_SRCS),$(wildcard *.c)))
TEST_GEN_MODS_DIR := kmod

CFLAGS += -O2 -g -Wall -Wextra -Wno-sign-compare
LDLIBS += -lrdmacm -libverbs

SUPPORT_OBJS = $(SUPPORT_SRCS:%.c=$(OUTPUT)/%.o)
EXTRA_CLEAN = $(OUTPUT)/*.o
TEST_FILES += capture.awk

ifneq ($(wildcard ../../lib.mk),)
include ../../lib.mk
else
OUTPUT ?= $(CURDIR)
CFLAGS += -D_GNU_SOURCE= $(USERCFLAGS)
TEST_GEN_FILES := $(addprefix $(OUTPUT)/,$(TEST_GEN_FILES))

all: $(TEST_GEN_FILES)
	$(if $(TEST_GEN_MODS_DIR),$(MAKE) -C $(TEST_GEN_MODS_DIR))

clean:
	$(RM) $(TEST_GEN_FILES) $(EXTRA_CLEAN)
	$(if $(TEST_GEN_MODS_DIR),$(MAKE) -C $(TEST_GEN_MODS_DIR) clean)
endif

$(OUTPUT)/%.o: %.c $(HEADERS)
	@mkdir -p $(@D)
	$(COMPILE.c) $< -o $@

$(TEST_GEN_FILES): %: %.o $(SUPPORT_OBJS)
	$(LINK.o) $^ $(LDLIBS) -o $@

list:
	@printf '%s\n' $(TEST_PROGS)

.PHONY: all clean list
