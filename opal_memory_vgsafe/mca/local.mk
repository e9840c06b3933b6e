plugin_LTLIBRARIES += mca_memory_vgsafe.la mca_hook_vgsafe.la mca_rcache_vgsafe.la mca_mpool_vgsafe.la
# Open MPI's structures are filled by name, and the rest of their fields stay zero.
PLUGIN_CPPFLAGS = $(OPAL_CPPFLAGS) -DVGSAFE_VERSION_NUMBERS=$(VERSION_NUMBERS)
PLUGIN_FLAGS = $(AM_CXXFLAGS) $(PLUGIN_CPPFLAGS) -Wno-missing-field-initializers
# They name libmpi alone, and find libopen-pal through it. Otherwise, in the process of another
# Open MPI, they would bring in a second libopen-pal before they could look at the first.
MCA_LDFLAGS = $(PLUGIN_LDFLAGS) -Wl,-z,undefs -Wl,--exclude-libs,libadmission.a

noinst_LTLIBRARIES += libadmission.la
libadmission_la_SOURCES = %D%/admission.cpp %D%/admission.h opal_memory_vgsafe/os/message.cpp
libadmission_la_CXXFLAGS = $(PLUGIN_FLAGS) -fno-exceptions

mca_memory_vgsafe_la_SOURCES = \
  %D%/compat.cpp %D%/compat.h \
  %D%/entry_points.h \
  %D%/memory_component.cpp \
  %D%/mpool_module.cpp %D%/mpool_module.h \
  %D%/rcache_module.cpp %D%/rcache_module.h \
  %D%/tools.cpp %D%/tools.h \
  %D%/transports.cpp %D%/transports.h \
  %D%/variables.cpp %D%/variables.h
mca_memory_vgsafe_la_CXXFLAGS = $(PLUGIN_FLAGS)
mca_memory_vgsafe_la_LDFLAGS = $(MCA_LDFLAGS)
mca_memory_vgsafe_la_LIBADD = libadmission.la libvgsafe.la $(LIBMPI_ALONE)

mca_hook_vgsafe_la_SOURCES = %D%/hook_component.cpp
mca_hook_vgsafe_la_CXXFLAGS = $(PLUGIN_FLAGS) -fno-exceptions
mca_hook_vgsafe_la_LDFLAGS = $(MCA_LDFLAGS)
mca_hook_vgsafe_la_LIBADD = libadmission.la $(LIBMPI_ALONE)

mca_rcache_vgsafe_la_SOURCES = %D%/rcache_component.cpp
mca_rcache_vgsafe_la_CXXFLAGS = $(PLUGIN_FLAGS) -fno-exceptions
mca_rcache_vgsafe_la_LDFLAGS = $(MCA_LDFLAGS)
mca_rcache_vgsafe_la_LIBADD = libadmission.la $(LIBMPI_ALONE)

mca_mpool_vgsafe_la_SOURCES = %D%/mpool_component.cpp
mca_mpool_vgsafe_la_CXXFLAGS = $(PLUGIN_FLAGS) -fno-exceptions
mca_mpool_vgsafe_la_LDFLAGS = $(MCA_LDFLAGS)
mca_mpool_vgsafe_la_LIBADD = libadmission.la $(LIBMPI_ALONE)

if OPENMPI_5
plugin_LTLIBRARIES += mca_memchecker_vgsafe.la
endif
mca_memchecker_vgsafe_la_SOURCES = %D%/memchecker_component.cpp
mca_memchecker_vgsafe_la_CXXFLAGS = $(PLUGIN_FLAGS) -fno-exceptions
mca_memchecker_vgsafe_la_LDFLAGS = $(MCA_LDFLAGS)
mca_memchecker_vgsafe_la_LIBADD = libadmission.la $(LIBMPI_ALONE)

EXTRA_DIST += %D%/compat %D%/packages.txt
