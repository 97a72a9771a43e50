# make install [PREFIX=/usr/local] [DESTDIR=] [PROFILE=release]
#
# The tree that it writes names no absolute path, so it can be moved.

PREFIX ?= /usr/local
PROFILE ?= release
CARGO ?= cargo
CARGO_TARGET_DIR ?= target
CFLAGS ?= -O2

built := $(CARGO_TARGET_DIR)/$(if $(filter dev,$(PROFILE)),debug,$(PROFILE))
root := $(DESTDIR)$(PREFIX)
version := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
cargo_flags := --locked --profile $(PROFILE) --target-dir "$(CARGO_TARGET_DIR)"
packages := offload-capi offload-cli offload-hip offload-tablegen
packages += offload-omptarget19 offload-omptarget22 offload-omptarget23
packages += offload-ur-cuda offload-ur-hip
# The crate that Rust plugins depend on, what it needs, and the examples.
sdk := Cargo.toml LICENSE plugins/sdk plugins/examples offload-api/abi tablegen

.PHONY: build install
.NOTPARALLEL:

build:
	$(CARGO) build $(cargo_flags) $(addprefix -p ,$(packages))
# Symbol versions would keep the static library out of a user's shared one.
	nm --quiet "$(built)/liboffload_capi.a" 2>/dev/null | sed -n 's/.* \(\(.*\)@@OFFLOAD_.*\)/\1 \2/p' > "$(built)/unversion"
	objcopy --strip-debug --redefine-syms="$(built)/unversion" "$(built)/liboffload_capi.a" "$(built)/liboffload_static.a"
	rm -rf "$(built)/compat"
	"$(built)/offload-tablegen" compat "$(built)/compat"
	set -e; for source in "$(built)"/compat/*; do \
	  $(CC) $(CFLAGS) $(LDFLAGS) -shared -fPIC "$$source/compat.c" -o "$$source/library" \
	    -Wl,-soname,"$${source##*/}" -Wl,--version-script="$$source/compat.map" \
	    -Wl,--enable-new-dtags,-rpath,'$$ORIGIN/../..' -L"$(built)" -loffload_capi; \
	done

install: build
	install -D "$(built)/offload" "$(root)/bin/offload"
	install -D "$(built)/liboffload_capi.so" "$(root)/lib/liboffload.so.1"
	ln -sf liboffload.so.1 "$(root)/lib/liboffload.so"
	install -m 644 "$(built)/liboffload_static.a" "$(root)/lib/liboffload.a"
	install -D -m 644 -t "$(root)/include/offload" offload-api/include/offload/*.h
	set -e; for source in "$(built)"/compat/*; do \
	  install -D "$$source/library" "$(root)/lib/offload/compat/$${source##*/}"; \
	  install -D -m 644 -t "$(root)/include/offload/compat/$${source##*/}" "$$source/OffloadAPI.h"; \
	done
	set -e; for release in 19 22 23; do \
	  install "$(built)/libomptarget$$release.so" "$(root)/lib/offload/compat/libomptarget.so.$$release.1"; \
	done
	install "$(built)/libur_adapter_cuda.so" "$(root)/lib/offload/compat/libur_adapter_cuda.so.0"
	install "$(built)/libur_adapter_hip.so" "$(root)/lib/offload/compat/libur_adapter_hip.so.0"
	install "$(built)/liboffload_hip.so" "$(root)/lib/liboffload_hip.so.1"
	ln -sf liboffload_hip.so.1 "$(root)/lib/liboffload_hip.so"
	install -d "$(root)/include/offload/hip"
	tar -c -C frontends/hip/include . | tar -x --no-same-owner -C "$(root)/include/offload/hip"
	install -d "$(root)/lib/offload/hip/bin" "$(root)/lib/offload/hip/lib"
	tar -c -C frontends/hip cmake | tar -x --no-same-owner -C "$(root)/lib/offload/hip/lib"
	set -e; for name in hipcc hip++; do ln -sf ../../../../bin/offload "$(root)/lib/offload/hip/bin/$$name"; done
	install frontends/hip/bin/hipconfig "$(root)/lib/offload/hip/bin"
	ln -sfn ../../../include/offload/hip "$(root)/lib/offload/hip/include"
	ln -sf ../../../liboffload.so.1 ../../../liboffload_hip.so.1 "$(root)/lib/offload/hip/lib"
	ln -sf liboffload_hip.so.1 "$(root)/lib/offload/hip/lib/libamdhip64.so"
	install -d "$(root)/share/offload/sdk"
	tar -c --exclude=target $(sdk) | tar -x --no-same-owner -C "$(root)/share/offload/sdk"
	install -d "$(root)/lib/pkgconfig" "$(root)/lib/cmake/offload"
	sed 's/@VERSION@/$(version)/' offload-api/packaging/offload.pc > "$(root)/lib/pkgconfig/offload.pc"
	set -e; for file in offload-config.cmake offload-config-version.cmake; do \
	  sed 's/@VERSION@/$(version)/' offload-api/packaging/$$file > "$(root)/lib/cmake/offload/$$file"; \
	done
