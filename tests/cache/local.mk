check_PROGRAMS += %D%/cache_test
%C%_cache_test_SOURCES = \
  %D%/caching.cpp \
  %D%/fixtures.cpp %D%/fixtures.h \
  %D%/foundations.cpp \
  %D%/host_program.cpp \
  %D%/limits.cpp \
  %D%/model.cpp \
  %D%/release_routes.cpp \
  %D%/threads.cpp \
  %D%/verbs_pins.h
%C%_cache_test_CPPFLAGS = $(AM_CPPFLAGS) $(CACHE_TEST_DEFINES)
%C%_cache_test_LDADD = $(UNIT_TEST_LIBS) $(URING_LIBS) -libverbs

CACHE_TEST_DEFINES = -DBOOST_TEST_DYN_LINK -DTEST_LIBRARY='"$(abs_builddir)/%D%/.libs/array.so"'
LINT_CPPFLAGS += $(CACHE_TEST_DEFINES)

check_LTLIBRARIES += %D%/array.la
%C%_array_la_SOURCES = %D%/array_library.c
%C%_array_la_LDFLAGS = -module -avoid-version -rpath /nowhere

EXTRA_DIST += %D%/confine.c %D%/packages.txt %D%/test_conditions.py
