EXTRA_PROGRAMS += %D%/message_cost
%C%_message_cost_SOURCES = %D%/message_cost.c
%C%_message_cost_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS)
%C%_message_cost_LDADD = $(MPI_LIBS)

BENCH_NEEDS += %D%/message_cost
BENCH_SUITES += %D%/valgrind_cost.py
EXTRA_DIST += %D%/packages.txt %D%/valgrind_cost.py
