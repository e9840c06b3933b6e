EXTRA_DIST += $(addprefix %D%/,bindings.F90 buffer_bugs.c dynamic.c legal.c legal_collectives.c \
  legal_messages.c legal_storage.c memcheck.py mpi4.c object_bugs.c own_faults.c packages.txt \
  phases.c profiler.c support.h test_applications.py test_bugs.py test_other_tools.py \
  test_silence.py with_mpi4py.py)
