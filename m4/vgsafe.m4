# VGSAFE_MISSING(WHAT, PACKAGE)
AC_DEFUN([VGSAFE_MISSING], [AC_MSG_ERROR([$1 is missing: install the package $2])])

# VGSAFE_NEED_HEADER(HEADER, PACKAGE)
AC_DEFUN([VGSAFE_NEED_HEADER], [AC_CHECK_HEADER([$1], [], [VGSAFE_MISSING([$1], [$2])], [ ])])

# VGSAFE_SUMMARY(LINE): adds a line to what configure prints last.
AC_DEFUN([VGSAFE_SUMMARY], [vgsafe_summary="$vgsafe_summary
  $1"])

AC_DEFUN([VGSAFE_PRINT_SUMMARY], [AS_ECHO(["
$PACKAGE_STRING$vgsafe_summary"])])
