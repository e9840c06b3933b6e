EXTRA_PROGRAMS += %D%/opal_contender %D%/start_up
%C%_opal_contender_SOURCES = %D%/opal_contender.cpp %D%/workloads.h
%C%_opal_contender_CPPFLAGS = $(AM_CPPFLAGS) $(OPAL_CPPFLAGS) $(PINS_CPPFLAGS)
%C%_opal_contender_CXXFLAGS = $(AM_CXXFLAGS) -Wno-missing-field-initializers
%C%_opal_contender_LDADD = $(OPAL_LIBS) $(PINS_LIBS)
%C%_start_up_SOURCES = %D%/start_up.cpp
%C%_start_up_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
%C%_start_up_LDADD = $(MPI_LIBS)

BENCH_NEEDS += %D%/opal_contender %D%/start_up
BENCH_SUITES += %D%/caches.py %D%/programs.py
EXTRA_DIST += %D%/caches.py %D%/programs.py %D%/ucx_contender.cpp
