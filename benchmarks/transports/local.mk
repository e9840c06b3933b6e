EXTRA_PROGRAMS += %D%/message_cost %D%/ping_pong
%C%_message_cost_SOURCES = %D%/message_cost.cpp
%C%_message_cost_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
%C%_message_cost_LDADD = libvgsafe.la $(MPI_LIBS)
%C%_ping_pong_SOURCES = %D%/ping_pong.cpp
%C%_ping_pong_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
%C%_ping_pong_LDADD = $(MPI_LIBS)

BENCH_NEEDS += %D%/message_cost %D%/ping_pong
BENCH_SUITES += %D%/ucx_guard.py %D%/registrations.py
EXTRA_DIST += %D%/registrations.py %D%/ucx_guard.py
