ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -I$(srcdir)/opal_memory_vgsafe -I$(srcdir)/include -I$(srcdir)
WARNINGS = -Wall -Wextra -Wshadow $(WERROR)
AM_CFLAGS = $(WARNINGS) -pthread
AM_CXXFLAGS = $(WARNINGS) -pthread -fvisibility=hidden -fvisibility-inlines-hidden
# Open MPI closes plugins while their memory and callbacks are still in use, and the watcher
# thread must never enter the dynamic linker.
RESIDENT_LDFLAGS = -Wl,-z,nodelete -Wl,-z,now -Wl,-z,defs -Wl,--as-needed
PLUGIN_LDFLAGS = -module -avoid-version $(RESIDENT_LDFLAGS)
UNIT_TEST_LIBS = libcore.la -lboost_unit_test_framework $(WHOLE_PROGRAM_FLAGS)

bin_PROGRAMS =
check_PROGRAMS =
check_LTLIBRARIES =
EXTRA_PROGRAMS =
EXTRA_LTLIBRARIES =
pkglib_LTLIBRARIES =
plugin_LTLIBRARIES =
BUILT_SOURCES =
CLEANFILES = $(EXTRA_PROGRAMS) $(EXTRA_LTLIBRARIES)
EXTRA_DIST = .clang-format .clang-tidy CHANGELOG.md LICENSE docs pytest.ini scripts \
  tests/configured.py tests/conftest.py tests/harness.py tests/installs.py tests/packages.txt tests/soft_roce.py \
  tests/test_bench.py tests/test_lint.py tests/test_units.py tests/plugin tests/rdma tests/site
# What `make bench` runs, and what else it has to build first.
BENCH_SUITES =
BENCH_NEEDS =
# Flags that clang-tidy needs beyond AM_CPPFLAGS.
LINT_CPPFLAGS = $(PLUGIN_CPPFLAGS)
# Targets to run after installing and after uninstalling.
INSTALL_HOOKS =
UNINSTALL_HOOKS =

# The core holds no Open MPI header. Unit tests link it whole, hidden symbols included.
noinst_LTLIBRARIES = libcore.la
libcore_la_SOURCES =
libcore_la_CXXFLAGS = $(AM_CXXFLAGS) $(WHOLE_PROGRAM_FLAGS)
lib_LTLIBRARIES = libvgsafe.la
libvgsafe_la_SOURCES =
nodist_EXTRA_libvgsafe_la_SOURCES = link-as-c++.cpp
libvgsafe_la_LIBADD = libcore.la
libvgsafe_la_LDFLAGS = $(RESIDENT_LDFLAGS) -Wl,-Bsymbolic-functions $(WHOLE_PROGRAM_FLAGS)

# First, since the other folders add to the memory plugin.
include opal_memory_vgsafe/mca/local.mk
include opal_memory_vgsafe/os/local.mk
include opal_memory_vgsafe/watch/local.mk
include opal_memory_vgsafe/cache/local.mk
include opal_memory_vgsafe/pool/local.mk
include opal_memory_vgsafe/valgrind/local.mk
include opal_memory_vgsafe/verbs/local.mk
include opal_memory_vgsafe/api/local.mk
include opal_memory_vgsafe/heap/local.mk
include opal_memory_vgsafe/mpicheck/local.mk
include opal_memory_vgsafe/transports/local.mk
include opal_memory_vgsafe/cli/local.mk
include include/local.mk
include examples/local.mk
include packaging/local.mk
include tests/cache/local.mk
include tests/pool/local.mk
include tests/heap/local.mk
include tests/api/local.mk
include tests/valgrind/local.mk
include tests/cli/local.mk
include tests/transports/local.mk
include benchmarks/local.mk
include benchmarks/cache/local.mk
include benchmarks/heap/local.mk
include benchmarks/valgrind/local.mk
include benchmarks/transports/local.mk
include benchmarks/cli/local.mk

# Plugins are linked again as they are installed, against the installed core.
INSTALL_AFTER_CORE = install-pluginLTLIBRARIES install-pkglibLTLIBRARIES install-binPROGRAMS
$(INSTALL_AFTER_CORE): install-libLTLIBRARIES

install-data-hook: $(INSTALL_HOOKS)
uninstall-hook: $(UNINSTALL_HOOKS)

.PHONY: unit-tests print-lint-flags
unit-tests: $(check_LTLIBRARIES) $(check_PROGRAMS)
# For tests: `make print-OPAL_CPPFLAGS`.
print-%:
	@printf '%s\n' $($*)
print-lint-flags:
	@printf '%s\n' $(DEFS) -I$(abs_builddir) $(LINT_CPPFLAGS)
