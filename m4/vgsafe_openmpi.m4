# Finds the Open MPI to build against, and where its plugins go.
AC_DEFUN([VGSAFE_OPENMPI], [
AC_ARG_WITH([openmpi],
  [AS_HELP_STRING([--with-openmpi=PREFIX], [the Open MPI to build for (default: that of mpicc)])])
AC_ARG_WITH([openmpi-source],
  [AS_HELP_STRING([--with-openmpi-source=DIR],
    [where that Open MPI was configured, if it did not install its internal headers])])
AS_CASE([$with_openmpi],
  [no], [AC_MSG_ERROR([vgsafe cannot be built without Open MPI])],
  [""|yes], [openmpi_path=$PATH],
  [openmpi_path=`realpath -ms "$with_openmpi/bin"`])
AC_PATH_PROG([MPICC], [mpicc], [], [$openmpi_path])
AS_IF([test -z "$MPICC"], [AS_IF([test "$openmpi_path" = "$PATH"],
  [VGSAFE_MISSING([mpicc], [libopenmpi-dev])], [AC_MSG_ERROR([there is no mpicc in $openmpi_path])])])
AC_PATH_PROG([OMPI_INFO], [ompi_info], [], [`AS_DIRNAME(["$MPICC"])`])
AS_IF([test -z "$OMPI_INFO"], [VGSAFE_MISSING([Open MPI's ompi_info, beside $MPICC,], [openmpi-bin])])

ompi_path() { "$OMPI_INFO" --parsable --path "$[]1" | sed -n "s/^path:$[]1://p"; }
OMPI_VERSION=`"$OMPI_INFO" --version | sed -n 's/^Open MPI v\([[0-9.]]*\).*/\1/p'`
AS_CASE([$OMPI_VERSION], [4.1.*|5.0.*], [],
  [AC_MSG_ERROR([vgsafe needs Open MPI 4.1 or 5.0, but $OMPI_INFO is of "$OMPI_VERSION"])])
OMPI_PREFIX=`ompi_path prefix`
OMPI_PLUGINDIR=`ompi_path pkglibdir`
MPI_CPPFLAGS=-DOMPI_SKIP_MPICXX
VGSAFE_ADD_INCLUDES([MPI_CPPFLAGS], [`"$MPICC" --showme:incdirs`])
MPI_LIBS=`"$MPICC" --showme:link`
OPAL_LIBS="$MPI_LIBS -lopen-pal"
# Given -lmpi itself, libtool would add all that libmpi.la lists.
LIBMPI_ALONE="-L`ompi_path libdir` -Wl,--push-state,--no-as-needed,-lmpi,--pop-state"

OPAL_CPPFLAGS=$MPI_CPPFLAGS
AS_IF([test -n "$with_openmpi_source"], [VGSAFE_OPENMPI_SOURCE], [
  VGSAFE_ADD_INCLUDES([OPAL_CPPFLAGS],
    [`ompi_path pkgincludedir` `$PKG_CONFIG --variable=includedir pmix 2>/dev/null`])
  OPAL_CPPFLAGS="$OPAL_CPPFLAGS -idirafter `cd "$srcdir" && pwd`/opal_memory_vgsafe/mca/compat"])
VGSAFE_CHECK_OPENMPI_HEADERS

AS_IF([test "$prefix" = NONE], [vgsafe_prefix=$ac_default_prefix], [vgsafe_prefix=$prefix])
VGSAFE_SUMMARY([Open MPI: $OMPI_VERSION in $OMPI_PREFIX])
AS_IF([test "$vgsafe_prefix" -ef "$OMPI_PREFIX"],
  [plugindir=$OMPI_PLUGINDIR
   VGSAFE_SUMMARY([Plugins: in Open MPI's own folder, $plugindir])
   VGSAFE_CHECK_PMIX_PATH],
  [plugindir='${pkglibdir}/openmpi'
   VGSAFE_SUMMARY([Plugins: apart from Open MPI, which finds them after \`vgsafe env'])])
AC_SUBST([plugindir])
AC_SUBST([OMPI_VERSION])
AM_CONDITIONAL([OPENMPI_5], [test "${OMPI_VERSION%%.*}" = 5])
AC_SUBST([OMPI_PLUGINDIR])
AC_SUBST([MPI_CPPFLAGS])
AC_SUBST([MPI_LIBS])
AC_SUBST([OPAL_CPPFLAGS])
AC_SUBST([OPAL_LIBS])
AC_SUBST([LIBMPI_ALONE])
])

# VGSAFE_ADD_INCLUDES(VARIABLE, FOLDERS). As -isystem, /usr/include would break libstdc++.
AC_DEFUN([VGSAFE_ADD_INCLUDES], [
for dir in $2; do
  test "$dir" -ef /usr/include || $1="$$1 -isystem $dir"
done])

# The configured tree knows where its source is, and which hwloc, libevent and PMIx it used.
AC_DEFUN([VGSAFE_OPENMPI_SOURCE], [
ompi_build=`realpath -m "$with_openmpi_source"`
AS_IF([test ! -f "$ompi_build/opal/include/opal_config.h" || test ! -f "$ompi_build/Makefile"],
  [AC_MSG_ERROR([$ompi_build is not a folder in which Open MPI was configured])])
ompi_setting() { sed -n "s/^$[]1 = //p" "$ompi_build/Makefile"; }
ompi_source=`cd "$ompi_build" && realpath "$(ompi_setting top_srcdir)"`
VGSAFE_ADD_INCLUDES([OPAL_CPPFLAGS], ["$ompi_build/opal/include" "$ompi_build/ompi/include" $(
  ompi_setting CPPFLAGS | tr ' ' '\n' | sed -n "s|..top_srcdir.|$ompi_source|
    s|..top_builddir.|$ompi_build|; s|^-iquote||p; s|^-I/|/|p")])
])

# The mpirun of 5.0 passes on a plugin path from PMIx's parameter file, and the ranks then search
# it in place of Open MPI's folder. Debian 13 sets one, to where PMIx looks anyway.
AC_DEFUN([VGSAFE_CHECK_PMIX_PATH], [
AC_ARG_VAR([PMIX_PARAMETERS], [the pmix-mca-params.conf that Open MPI 5.0's mpirun reads])
sets_plugin_path() { grep -ls '^ *mca_base_component_path' "$[]@"; }
pmix_prefix=`$PKG_CONFIG --variable=prefix pmix 2>/dev/null`
AS_CASE([$OMPI_VERSION], [5.*], [
  PMIX_PATH_FILE=`sets_plugin_path "$pmix_prefix/etc/pmix-mca-params.conf" \
    "$pmix_prefix/share/pmix-mca-params.conf"`
  AS_IF([file=`sets_plugin_path "${PMIX_PARAMETERS:-$PMIX_PATH_FILE}"`],
    [AC_MSG_ERROR([mpirun's ranks would never look for vgsafe in $OMPI_PLUGINDIR,
  because PMIx gives them another mca_base_component_path. Remove that line of its file. On Debian:
    dpkg-di@&t@vert --rename $file
  If this Open MPI uses another PMIx, give that one's file as PMIX_PARAMETERS=FILE.])])])
AC_SUBST([PMIX_PATH_FILE])
])

AC_DEFUN([VGSAFE_CHECK_OPENMPI_HEADERS], [
vgsafe_saved_CPPFLAGS=$CPPFLAGS
CPPFLAGS="$OPAL_CPPFLAGS $CPPFLAGS"
AC_CHECK_HEADER([opal_config.h], [], [AC_MSG_ERROR([Open MPI in $OMPI_PREFIX has no internal headers:
  give --with-openmpi-source=DIR, the folder in which it was configured])], [ ])
AC_COMPUTE_INT([vgsafe_headers],
  [OPAL_MAJOR_VERSION * 10000 + OPAL_MINOR_VERSION * 100 + OPAL_RELEASE_VERSION],
  [#include <opal_config.h>])
vgsafe_headers=$((vgsafe_headers / 10000)).$((vgsafe_headers / 100 % 100)).$((vgsafe_headers % 100))
AS_IF([test "$vgsafe_headers" != "$OMPI_VERSION"],
  [AC_MSG_ERROR([the headers are of Open MPI $vgsafe_headers, but $OMPI_PREFIX has $OMPI_VERSION])])
AC_COMPILE_IFELSE([AC_LANG_SOURCE([#include <opal_config.h>
  static_assert(OPAL_HAVE_DL_SUPPORT);])], [],
  [AC_MSG_ERROR([Open MPI in $OMPI_PREFIX loads no plugins: it was built with --disable-dlopen])])
AC_LANG_PUSH([C])
AC_CHECK_HEADER([ompi/communicator/communicator.h], [],
  [VGSAFE_MISSING([A header that Open MPI's own need], [libhwloc-dev, libevent-dev or libpmix-dev])],
  [#include <ompi_config.h>])
AC_LANG_POP([C])
CPPFLAGS=$vgsafe_saved_CPPFLAGS
])
