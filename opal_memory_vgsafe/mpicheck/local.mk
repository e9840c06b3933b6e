# Function wrappers, which the plugin loads only under Valgrind: the first under Memcheck, Helgrind
# and DRD, the second under the profilers.
pkglib_LTLIBRARIES += libvgsafe-mpicheck.la libvgsafe-mpiprofile.la
# Valgrind's call of a wrapped function borrows the frame pointer, and unwinding needs it saved.
WRAPPER_FLAGS = $(AM_CXXFLAGS) $(MPI_CPPFLAGS) -fno-omit-frame-pointer -fno-exceptions

# Kept from link-time optimisation, which is slow on the table and fails on the frames' names.
noinst_LTLIBRARIES += libmpicalls.la
libmpicalls_la_SOURCES = \
  %D%/named_frames.cpp %D%/named_frames.h \
  %D%/other_calls.cpp \
  %D%/transfer_calls.cpp \
  %D%/wrap_call.h
libmpicalls_la_CXXFLAGS = $(WRAPPER_FLAGS) -fno-lto

libvgsafe_mpicheck_la_SOURCES = \
  %D%/buffers.cpp %D%/buffers.h \
  %D%/call.h \
  %D%/checker.cpp %D%/checker.h \
  %D%/checks.h \
  %D%/containers.h \
  %D%/handlers.h \
  %D%/handles.cpp %D%/handles.h \
  %D%/host.h \
  %D%/keep_plugins.cpp \
  %D%/memory_state.cpp %D%/memory_state.h \
  %D%/on_handles.cpp \
  %D%/on_memory.cpp \
  %D%/on_requests.cpp \
  %D%/on_transfers.cpp \
  %D%/operations.cpp %D%/operations.h \
  %D%/plain_messages.h \
  %D%/reports.cpp %D%/reports.h \
  %D%/requests.cpp %D%/requests.h \
  %D%/sites.cpp %D%/sites.h \
  %D%/windows.cpp %D%/windows.h \
  %D%/wrap.h
libvgsafe_mpicheck_la_CXXFLAGS = $(WRAPPER_FLAGS) $(WHOLE_PROGRAM_FLAGS)
libvgsafe_mpicheck_la_LDFLAGS = $(PLUGIN_LDFLAGS) -Wl,-Bsymbolic
libvgsafe_mpicheck_la_LIBADD = libmpicalls.la libvgsafe.la $(MPI_LIBS)

libvgsafe_mpiprofile_la_SOURCES = %D%/keep_plugins.cpp %D%/profile_wrappers.cpp
libvgsafe_mpiprofile_la_CXXFLAGS = $(WRAPPER_FLAGS)
libvgsafe_mpiprofile_la_LDFLAGS = $(PLUGIN_LDFLAGS)
libvgsafe_mpiprofile_la_LIBADD = libvgsafe.la $(MPI_LIBS)
