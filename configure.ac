AC_PREREQ([2.69])
AC_INIT([libtensorslice], [0.2.0])
AC_CONFIG_SRCDIR([lib/tensorslice/tensorslice.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

: "${CFLAGS=-g -O2}"
: "${AR_FLAGS=cr}"
AC_PROG_CC
AC_PROG_AWK
AC_SYS_LARGEFILE
AM_PROG_AR
LT_INIT([pic-only])

m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config is missing; install the package pkg-config])])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

dnl TSL_MISSING(what, Debian package[, another way out])
AC_DEFUN([TSL_MISSING], [AC_MSG_ERROR([$1 is missing; install the package $2$3])])

AC_CHECK_PROGS([PROTOC_C], [protoc-c])
AS_IF([test -z "$PROTOC_C"], [TSL_MISSING([protoc-c], [protobuf-c-compiler])])
PKG_CHECK_MODULES([PROTOBUF_C], [libprotobuf-c >= 1.3], [],
                  [TSL_MISSING([protobuf-c], [libprotobuf-c-dev])])
PKG_CHECK_MODULES([ZLIB], [zlib], [], [TSL_MISSING([zlib], [zlib1g-dev])])
PKG_CHECK_MODULES([ZSTD], [libzstd >= 1.4], [], [TSL_MISSING([zstd], [libzstd-dev])])
PKG_CHECK_MODULES([YAJL], [yajl >= 2], [], [TSL_MISSING([yajl], [libyajl-dev])])
PKG_CHECK_MODULES([PNG], [libpng >= 1.6], [], [TSL_MISSING([libpng], [libpng-dev])])
AC_CHECK_HEADER([snappy-c.h], [], [TSL_MISSING([snappy], [libsnappy-dev])])
PKG_CHECK_MODULES([EXPAT], [expat], [], [TSL_MISSING([expat], [libexpat1-dev])])

dnl Only libcurl's headers are used: the library itself is loaded at the first URL.
PKG_CHECK_MODULES([CURL], [libcurl >= 7.75], [], [TSL_MISSING([libcurl], [libcurl4-openssl-dev])])
AC_SEARCH_LIBS([dlopen], [dl])

AC_ARG_WITH([isal],
            [AS_HELP_STRING([--without-isal], [compute CRCs and deflate without ISA-L, much more slowly])])
AS_IF([test "$with_isal" != no],
      [PKG_CHECK_MODULES([ISAL], [libisal], [ISAL_CFLAGS="$ISAL_CFLAGS -DTSLI_HAVE_ISAL"],
                         [TSL_MISSING([ISA-L], [libisal-dev], [, or pass --without-isal])])])

dnl Blosc 1.16 is the first that can validate a block, and so the first that is safe on damage.
AC_ARG_WITH([blosc],
            [AS_HELP_STRING([--without-blosc], [refuse data that Blosc compressed (default: read it if libblosc is found)])])
AS_IF([test "$with_blosc" != no],
      [PKG_CHECK_MODULES([BLOSC], [blosc >= 1.16], [BLOSC_CFLAGS="$BLOSC_CFLAGS -DTSLI_HAVE_BLOSC"],
                         [AS_IF([test "$with_blosc" = yes], [TSL_MISSING([Blosc], [libblosc-dev])])
                          AC_MSG_WARN([Blosc is missing; to read data that it compressed, install the package libblosc-dev])])])

PKG_CHECK_MODULES([CRITERION], [criterion >= 2.4], [have_criterion=yes],
                  [have_criterion=no
                   AC_MSG_WARN([Criterion is missing; for make check, install the package libcriterion-dev])])
AM_CONDITIONAL([HAVE_CRITERION], [test "$have_criterion" = yes])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
WARNINGS="-Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wundef"
AS_IF([test "$enable_werror" = yes], [WARNINGS="$WARNINGS -Werror"])
AC_SUBST([WARNINGS])

dnl What a program that links libtensorslice.a must also link. Blosc comes before the compressors
dnl that it calls, and Snappy is written in C++.
STATIC_LIBS="$BLOSC_LIBS $ISAL_LIBS $PROTOBUF_C_LIBS $ZLIB_LIBS $ZSTD_LIBS $YAJL_LIBS $EXPAT_LIBS $LIBS -lsnappy -lstdc++ -lm -pthread"
AC_SUBST([STATIC_LIBS])

AC_CONFIG_FILES([Makefile tensorslice.pc
                 cmake/tensorslice-config.cmake cmake/tensorslice-config-version.cmake])
AC_OUTPUT
