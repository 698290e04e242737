# SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
#
# The provider and the tools, for a guest that has no meson. Run it through ./install, which
# gives it a copy of the sources and finds these:
#
#   RDMA_CORE   the source of the guest's rdma-core
#   INSTALLED   its public headers, if that source is of a later release
#   LIBIBVERBS  the guest's libibverbs.so.1
#   PREFIX      where that library was installed
#   CONFIG_DIR  where it looks for the names of providers

LIBDIR = $(patsubst %/,%,$(dir $(LIBIBVERBS)))
MANDIR = $(PREFIX)/share/man
SONAME = libuetdv.so.1
LIBRARY := libuetdv.so.$(shell sed -n "s/^  version: '\(.*\)',/\1/p" provider/meson.build)
PRIVATE_ABI = $(shell sed -n 's/.*IBVERBS_PABI_VERSION //p' headers/config.h)

TOOLS = tools/uet-job tools/uet_bw tools/uet_pingpong
PROVIDER_OBJECTS = $(patsubst %.c,%.o,$(wildcard provider/*.c))
TOOL_OBJECTS = $(patsubst %.c,%.o,$(wildcard tools/*.c))

# The libfabric provider is built if the headers for one are installed.
LIBFABRIC := $(shell $(CC) -include rdma/providers/fi_prov.h -E -x c /dev/null >/dev/null 2>&1 && \
	echo libuet-fi.so)
LIBFABRIC_OBJECTS = $(patsubst %.c,%.o,$(wildcard libfabric/*.c))

CFLAGS ?= -O2 -g -Wall
override CFLAGS += -std=gnu11 -fPIC -pthread
override CPPFLAGS += -D_GNU_SOURCE -I. -I../include -Iuapi -isystem headers

.PHONY: all install
all: $(LIBRARY) $(TOOLS) $(LIBFABRIC)

headers/config.h:
	sh provider/configure $(RDMA_CORE) headers $(INSTALLED)
	awk -f uapi/kernel-abi/structs.awk uapi/rdma/rdma_uet-abi.h \
		>headers/kernel-abi/rdma_uet-abi.h
	cp provider/uetdv.h headers/infiniband

$(PROVIDER_OBJECTS) $(TOOL_OBJECTS) $(LIBFABRIC_OBJECTS): headers/config.h

$(LIBRARY): $(PROVIDER_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(SONAME),--no-undefined \
		-Wl,--version-script=provider/libuetdv.map -o $@ $^ $(LIBIBVERBS)

$(TOOLS): %: %.o $(filter-out $(TOOLS:=.o),$(TOOL_OBJECTS)) $(LIBRARY)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBIBVERBS)

$(LIBFABRIC_OBJECTS): override CFLAGS += -fvisibility=hidden
libuet-fi.so: $(LIBFABRIC_OBJECTS) $(LIBRARY)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -o $@ $^ $(LIBIBVERBS) -lfabric

install: all
ifneq ($(LIBFABRIC),)
	install -D -m 644 -t "$$DESTDIR$(LIBDIR)/libfabric" $(LIBFABRIC)
	install -D -m 644 -t "$$DESTDIR$(MANDIR)/man7" libfabric/fi_uet.7
endif
	install -D -m 644 -t "$$DESTDIR$(LIBDIR)" $(LIBRARY)
	ln -sf $(LIBRARY) "$$DESTDIR$(LIBDIR)/$(SONAME)"
	ln -sf $(SONAME) "$$DESTDIR$(LIBDIR)/libuetdv.so"
	mkdir -p "$$DESTDIR$(LIBDIR)/libibverbs" "$$DESTDIR$(LIBDIR)/pkgconfig"
	ln -sf ../$(SONAME) "$$DESTDIR$(LIBDIR)/libibverbs/librdma_uet-rdmav$(PRIVATE_ABI).so"
	printf '%s\n' 'Name: libuetdv' 'Description: Direct verbs of the rdma-uet device' \
		'Version: $(LIBRARY:libuetdv.so.%=%)' 'Requires: libibverbs' \
		'Libs: -L$(LIBDIR) -luetdv' 'Cflags: -I$(PREFIX)/include' \
		>"$$DESTDIR$(LIBDIR)/pkgconfig/libuetdv.pc"
	install -D -m 644 -t "$$DESTDIR$(CONFIG_DIR)" provider/rdma_uet.driver
	install -D -m 644 -t "$$DESTDIR$(PREFIX)/include/infiniband" provider/uetdv.h
	install -D -t "$$DESTDIR$(PREFIX)/bin" $(TOOLS)
	install -D -m 644 -t "$$DESTDIR$(MANDIR)/man1" tools/man/*.1
	install -D -m 644 -t "$$DESTDIR$(MANDIR)/man3" provider/man/*.3
	install -D -m 644 -t "$$DESTDIR$(MANDIR)/man7" provider/man/*.7
	cd provider/man && for page in *.3; do \
		for call in $$(sed -n '/^.SH NAME/,/\\-/p' $$page | grep -o 'uetdv_[a-z0-9_]*'); do \
			[ -e $$call.3 ] || ln -sf $$page "$$DESTDIR$(MANDIR)/man3/$$call.3"; \
		done; \
	done
