# What the Valgrind support needs beyond valgrind.h.
AC_DEFUN([VGSAFE_VALGRIND], [
AC_CHECK_DECL([VALGRIND_CLO_CHANGE], [], [VGSAFE_MISSING([Valgrind 3.16 or later], [valgrind])],
  [#include <valgrind/valgrind.h>])
VGSAFE_NEED_HEADER([boost/intrusive/list.hpp], [libboost-dev])

# Inlining across files spares the core and the wrappers many calls, which are dear under Memcheck.
AC_CHECK_DECL([__clang__], [], [WHOLE_PROGRAM_FLAGS="-flto -flto-partition=one"])
AC_SUBST([WHOLE_PROGRAM_FLAGS])
])
