# One non-recursive build. Each folder lists its own files, and their tests, in a local.mk.

ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/lib -I$(builddir) \
	$(PROTOBUF_C_CFLAGS) $(ZLIB_CFLAGS) $(ZSTD_CFLAGS) $(BLOSC_CFLAGS) $(YAJL_CFLAGS) $(ISAL_CFLAGS) \
	$(CURL_CFLAGS) $(EXPAT_CFLAGS)
# A fused multiply and add rounds once, so means and bins would differ between processors.
AM_CFLAGS = -std=c11 -ffp-contract=off -pthread $(WARNINGS)
DEPENDENCY_LIBS = $(PROTOBUF_C_LIBS) $(ZLIB_LIBS) $(ZSTD_LIBS) $(BLOSC_LIBS) $(YAJL_LIBS) \
	$(ISAL_LIBS) $(EXPAT_LIBS) -lsnappy -lm

bin_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
TESTS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = lib/abi lib/libtensorslice.map examples/data pyproject.toml

# The objects are gathered once: the installed library exports only the public calls, while the
# unit tests link the archive and so reach the internal ones too.
noinst_LTLIBRARIES = libinternal.la
libinternal_la_SOURCES =
libinternal_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden -fno-semantic-interposition \
	-Wconversion -Wpedantic
libinternal_la_LIBADD = $(DEPENDENCY_LIBS)
libinternal_la_SHORTNAME = tsl

lib_LTLIBRARIES = libtensorslice.la
libtensorslice_la_SOURCES =
libtensorslice_la_LIBADD = libinternal.la
# The library calls its own public functions often, and should not go through the PLT to do so.
libtensorslice_la_LDFLAGS = -version-info 1:0:1 -Wl,-Bsymbolic-functions \
	-Wl,--version-script=$(srcdir)/lib/libtensorslice.map
EXTRA_libtensorslice_la_DEPENDENCIES = lib/libtensorslice.map

pkgconfig_DATA = tensorslice.pc
cmakedir = $(libdir)/cmake/tensorslice
cmake_DATA = cmake/tensorslice-config.cmake cmake/tensorslice-config-version.cmake

include proto/local.mk
include tests/local.mk
include lib/tensorslice/local.mk
include lib/base/local.mk
include lib/slice/local.mk
include lib/array/local.mk
include lib/ops/local.mk
include lib/io/local.mk
include lib/codec/local.mk
include lib/remote/local.mk
include lib/catalog/local.mk
include lib/feed/local.mk
include lib/format/local.mk
include lib/read/local.mk
include lib/tf_graph/local.mk
include lib/transform/local.mk
include lib/transform/rules/local.mk
include lib/write/local.mk
include lib/report/local.mk
include tools/local.mk
include examples/local.mk
include man/local.mk
include bench/local.mk
include fuzz/local.mk
include docs/local.mk
include scripts/local.mk
include python/local.mk
