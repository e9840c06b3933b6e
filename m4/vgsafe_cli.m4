# What the vgsafe command needs.
AC_DEFUN([VGSAFE_CLI], [
OMPI_SYSCONFDIR=`"$OMPI_INFO" --parsable --path sysconfdir | sed -n '1s/^path:[[^:]]*://p'`
AC_SUBST([OMPI_SYSCONFDIR])
])
