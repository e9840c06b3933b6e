AC_DEFUN([VGSAFE_PACKAGING], [
AC_ARG_WITH([modulefiles],
  [AS_HELP_STRING([--with-modulefiles=DIR], [where the modulefile goes (default: DATADIR/modulefiles)])])
AS_CASE([$with_modulefiles], [""|yes], [modulefilesdir='${datadir}/modulefiles'],
  [/*], [modulefilesdir=$with_modulefiles],
  [AC_MSG_ERROR([--with-modulefiles needs an absolute path])])
AC_SUBST([modulefilesdir])

# A newer compiler's warning must not stop a site's build of a release.
AC_ARG_ENABLE([werror],
  [AS_HELP_STRING([--disable-werror], [let warnings pass (default: only outside a git checkout)])],
  [], [AS_IF([test -e "$srcdir/.git"], [enable_werror=yes])])
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])
AC_SUBST([WERROR])
])
