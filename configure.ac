AC_INIT([vgsafe], [0.1.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_SRCDIR([opal_memory_vgsafe/cache/cache.h])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])
AC_SUBST([VERSION_NUMBERS], [`echo $PACKAGE_VERSION | tr . ,`])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
LT_INIT([disable-static])
m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config is missing: install the package pkg-config])])
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [VGSAFE_MISSING([pkg-config], [pkg-config])])

AC_LANG([C++])
CXX="$CXX -std=c++20"
VGSAFE_NEED_HEADER([span], [g++ (version 11 or later)])
VGSAFE_NEED_HEADER([boost/intrusive/set.hpp], [libboost-dev])
VGSAFE_NEED_HEADER([linux/userfaultfd.h], [linux-libc-dev])
VGSAFE_NEED_HEADER([valgrind/valgrind.h], [valgrind])
PKG_CHECK_MODULES([URING], [liburing], [], [VGSAFE_MISSING([liburing], [liburing-dev])])

VGSAFE_OPENMPI
VGSAFE_VALGRIND
VGSAFE_HEAP
VGSAFE_TRANSPORTS
VGSAFE_CLI
VGSAFE_PACKAGING

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
VGSAFE_PRINT_SUMMARY
