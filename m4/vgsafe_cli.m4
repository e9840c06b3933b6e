# What the vgsafe command needs.
AC_DEFUN([VGSAFE_CLI], [
VGSAFE_NEED_HEADER([boost/program_options/version.hpp], [libboost-program-options-dev])
vgsafe_saved_LIBS=$LIBS
AC_CHECK_LIB([boost_program_options], [main], [],
  [VGSAFE_MISSING([Boost.ProgramOptions], [libboost-program-options-dev])])
LIBS=$vgsafe_saved_LIBS
VGSAFE_NEED_HEADER([kainjow/mustache.hpp], [libkainjow-mustache-dev])
PKG_CHECK_MODULES([FMT], [fmt >= 8], [], [VGSAFE_MISSING([fmt], [libfmt-dev])])
PKG_CHECK_MODULES([JSONCPP], [jsoncpp >= 1.9.2], [], [VGSAFE_MISSING([JsonCpp], [libjsoncpp-dev])])
PKG_CHECK_MODULES([PUGIXML], [pugixml], [], [VGSAFE_MISSING([pugixml], [libpugixml-dev])])
AC_SUBST([CLI_CPPFLAGS], ["$FMT_CFLAGS $JSONCPP_CFLAGS $PUGIXML_CFLAGS"])
AC_SUBST([CLI_LIBS], ["-lboost_program_options $FMT_LIBS $JSONCPP_LIBS $PUGIXML_LIBS"])

OMPI_SYSCONFDIR=`"$OMPI_INFO" --parsable --path sysconfdir | sed -n '1s/^path:[[^:]]*://p'`
AC_SUBST([OMPI_SYSCONFDIR])
])
