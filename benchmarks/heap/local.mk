EXTRA_PROGRAMS += %D%/buffers %D%/small_blocks
%C%_buffers_SOURCES = %D%/buffers.cpp
%C%_buffers_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS) $(PINS_CPPFLAGS)
%C%_buffers_LDADD = libvgsafe.la $(MPI_LIBS) $(PINS_LIBS)
%C%_buffers_LDFLAGS = -no-install
%C%_small_blocks_SOURCES = %D%/small_blocks.cpp

BENCH_NEEDS += %D%/buffers %D%/small_blocks
BENCH_SUITES += %D%/allocators.py %D%/heap_programs.py
EXTRA_DIST += %D%/allocators.py %D%/heap_programs.py %D%/numpy_steps.py %D%/packages.txt
