# Finds the Open MPI to build against, and where its plugins go.
AC_DEFUN([VGSAFE_OPENMPI], [
AC_ARG_WITH([openmpi],
  [AS_HELP_STRING([--with-openmpi=PREFIX], [the Open MPI to build for (default: that of mpicc)])],
  [openmpi_path=$withval/bin], [openmpi_path=$PATH])
AC_PATH_PROG([MPICC], [mpicc], [], [$openmpi_path])
AS_IF([test -z "$MPICC"], [VGSAFE_MISSING([mpicc], [libopenmpi-dev])])
AC_PATH_PROG([OMPI_INFO], [ompi_info], [], [`AS_DIRNAME(["$MPICC"])`])
AS_IF([test -z "$OMPI_INFO"], [VGSAFE_MISSING([ompi_info], [openmpi-bin])])

ompi_path() { "$OMPI_INFO" --parsable --path "$[]1" | sed -n '1s/^path:[[^:]]*://p'; }
OMPI_VERSION=`"$OMPI_INFO" --version | sed -n '1s/^Open MPI v//p'`
OMPI_PREFIX=`ompi_path prefix`
OMPI_PLUGINDIR=`ompi_path pkglibdir`
for dir in `"$MPICC" --showme:incdirs` `ompi_path pkgincludedir`; do
  MPI_CPPFLAGS="$MPI_CPPFLAGS -isystem $dir"
done
MPI_CPPFLAGS="$MPI_CPPFLAGS -DOMPI_SKIP_MPICXX"
MPI_LIBS=`"$MPICC" --showme:link`
OPAL_CPPFLAGS=$MPI_CPPFLAGS
OPAL_LIBS="$MPI_LIBS -lopen-pal"

vgsafe_saved_CPPFLAGS=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $OPAL_CPPFLAGS"
VGSAFE_NEED_HEADER([opal_config.h], [libopenmpi-dev, or an Open MPI built --with-devel-headers])
CPPFLAGS=$vgsafe_saved_CPPFLAGS

AS_IF([test "$prefix" = "$OMPI_PREFIX"],
  [plugindir=$OMPI_PLUGINDIR], [plugindir='${pkglibdir}/openmpi'])
AC_SUBST([plugindir])
AC_SUBST([OMPI_VERSION])
AC_SUBST([OMPI_PLUGINDIR])
AC_SUBST([MPI_CPPFLAGS])
AC_SUBST([MPI_LIBS])
AC_SUBST([OPAL_CPPFLAGS])
AC_SUBST([OPAL_LIBS])
VGSAFE_SUMMARY([Open MPI: $OMPI_VERSION in $OMPI_PREFIX])
])
