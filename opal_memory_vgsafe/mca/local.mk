plugin_LTLIBRARIES += mca_memory_vgsafe.la mca_hook_vgsafe.la mca_rcache_vgsafe.la mca_mpool_vgsafe.la
# Open MPI's structures are filled by name, and the rest of their fields stay zero.
PLUGIN_CPPFLAGS = $(OPAL_CPPFLAGS) -DVGSAFE_VERSION_NUMBERS=$(VERSION_NUMBERS)
PLUGIN_FLAGS = $(AM_CXXFLAGS) $(PLUGIN_CPPFLAGS) -Wno-missing-field-initializers

mca_memory_vgsafe_la_SOURCES = \
  %D%/alignment_hint.cpp %D%/alignment_hint.h \
  %D%/compat.h \
  %D%/entry_points.h \
  %D%/memory_component.cpp \
  %D%/mpool_module.cpp %D%/mpool_module.h \
  %D%/rcache_module.cpp %D%/rcache_module.h \
  %D%/selection.h \
  %D%/tools.cpp %D%/tools.h \
  %D%/transports.cpp %D%/transports.h \
  %D%/variables.cpp %D%/variables.h
mca_memory_vgsafe_la_CXXFLAGS = $(PLUGIN_FLAGS)
mca_memory_vgsafe_la_LDFLAGS = $(PLUGIN_LDFLAGS)
mca_memory_vgsafe_la_LIBADD = libvgsafe.la $(OPAL_LIBS)

mca_hook_vgsafe_la_SOURCES = %D%/hook_component.cpp
mca_hook_vgsafe_la_CXXFLAGS = $(PLUGIN_FLAGS) -fno-exceptions
mca_hook_vgsafe_la_LDFLAGS = $(PLUGIN_LDFLAGS)
mca_hook_vgsafe_la_LIBADD = $(OPAL_LIBS)

mca_rcache_vgsafe_la_SOURCES = %D%/rcache_component.cpp
mca_rcache_vgsafe_la_CXXFLAGS = $(PLUGIN_FLAGS) -fno-exceptions
mca_rcache_vgsafe_la_LDFLAGS = $(PLUGIN_LDFLAGS)
mca_rcache_vgsafe_la_LIBADD = $(OPAL_LIBS)

mca_mpool_vgsafe_la_SOURCES = %D%/mpool_component.cpp
mca_mpool_vgsafe_la_CXXFLAGS = $(PLUGIN_FLAGS) -fno-exceptions
mca_mpool_vgsafe_la_LDFLAGS = $(PLUGIN_LDFLAGS)
mca_mpool_vgsafe_la_LIBADD = $(OPAL_LIBS)

EXTRA_DIST += %D%/packages.txt
