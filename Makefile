# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
#
# Kbuild describes the module; this file is the front door. See "make help".

KDIR ?= /lib/modules/$(shell uname -r)/build

MODULE = drivers/infiniband/sw/siw/siw.ko
KBUILD = $(MAKE) -C $(KDIR) M=$(CURDIR)
GUEST = tools/testing/siw/guest
GUEST_OPTIONS = $(if $(K),--kernel $(K)) $(if $(DRIVER),--driver $(DRIVER))

modules clean: kdir
	+$(KBUILD) $@

# Kbuild leaves out depmod when the headers have no System.map, as in Debian.
install: modules
	+$(KBUILD) modules_install
	depmod -b $(INSTALL_MOD_PATH)/ $(firstword $(shell modinfo -F vermagic $(MODULE)))

kdir:
	@test -f $(KDIR)/Makefile || { echo >&2 \
		"No kernel headers in $(KDIR): install them, or set KDIR."; exit 1; }

demo shell:
	@$(GUEST) $@ $(GUEST_OPTIONS)

test-all: export SIW_SLOW = 1
test test-all:
	@$(GUEST) test $(GUEST_OPTIONS) $(T)

lint:
	@$(GUEST) lint

bench:
	@tools/testing/siw/bench/run $(ARGS)

define HELP
On this machine, against the headers in KDIR (default: the running kernel's):
  make            build $(MODULE)
  make install    install it
  make clean      remove what was built

In a throwaway guest, set up on first use (needs root or sudo):
  make demo       add a link, then run rping, perftest and an NVMe-oF disk
  make test       run the tests on both kernels
  make test-all   the same, with the slow cases
  make shell      open a shell in the guest
  make bench      compare with Linux's siw, rxe and plain TCP
  make lint       run checkpatch, sparse and the other linters

  T="rping nvme"  only these tests
  K=lts, K=new    only this kernel
  DRIVER=linux    Linux's own siw in place of this one
endef

help:
	@:$(info $(HELP))

.PHONY: modules clean install kdir demo shell test test-all lint bench help
