# VGSAFE_OPTIONAL(NAME, FOUND, WHAT, PACKAGE): settles with_NAME, and says what is left out.
AC_DEFUN([VGSAFE_OPTIONAL], [
AS_IF([test "$with_$1" != no && $2], [with_$1=yes
VGSAFE_SUMMARY([$3: yes])], [test "$with_$1" = yes], [VGSAFE_MISSING([$1], [$4])],
[test "$with_$1" = no], [VGSAFE_SUMMARY([$3: left out by --without-$1])], [with_$1=no
VGSAFE_SUMMARY([$3: left out, because it needs the package $4])])])

AC_DEFUN([VGSAFE_HEAP], [
AC_ARG_WITH([jemalloc], [AS_HELP_STRING([--without-jemalloc], [leave out libvgsafe-malloc.so])])
AC_ARG_WITH([verbs], [AS_HELP_STRING([--without-verbs], [leave out libvgsafe-verbs.so])])
AC_ARG_VAR([JEMALLOC_ARCHIVE], [path of libjemalloc_pic.a, overriding pkg-config])
AC_CHECK_TOOL([OBJCOPY], [objcopy], [objcopy])

PKG_CHECK_MODULES([JEMALLOC], [jemalloc >= 5.3], [], [:])
PKG_CHECK_VAR([JEMALLOC_LIBDIR], [jemalloc], [libdir])
: "${JEMALLOC_ARCHIVE:=$JEMALLOC_LIBDIR/libjemalloc_pic.a}"
vgsafe_jemalloc_fits() {
  test 3 = "$($NM -A "$JEMALLOC_ARCHIVE" 2>/dev/null |
    grep -cE ' T malloc$|:(arena|base).pic.o: .* U je_ehooks_default_extent_hooks$')"
}
VGSAFE_OPTIONAL([jemalloc], [vgsafe_jemalloc_fits], [Heap (libvgsafe-malloc.so)],
                [libjemalloc-dev (5.3, with libjemalloc_pic.a and no symbol prefix)])
AM_CONDITIONAL([HAVE_HEAP], [test "$with_jemalloc" = yes])

PKG_CHECK_MODULES([VERBS], [libibverbs], [vgsafe_has_verbs=true], [vgsafe_has_verbs=false])
VGSAFE_OPTIONAL([verbs], [$vgsafe_has_verbs], [Cache for verbs programs (libvgsafe-verbs.so)],
                [libibverbs-dev])
AM_CONDITIONAL([HAVE_VERBS], [test "$with_verbs" = yes])
])
