if HAVE_HEAP
lib_LTLIBRARIES += libvgsafe-malloc.la
endif
libvgsafe_malloc_la_SOURCES = \
  %D%/c_calls.cpp \
  %D%/heap.cpp %D%/heap.h \
  %D%/large_blocks.cpp %D%/large_blocks.h \
  %D%/operators.cpp \
  %D%/other_allocators.cpp %D%/other_allocators.h \
  %D%/small_blocks.cpp %D%/small_blocks.h
libvgsafe_malloc_la_CXXFLAGS = $(AM_CXXFLAGS) $(JEMALLOC_CFLAGS) -fno-builtin-malloc \
  -fno-builtin-calloc -fno-builtin-realloc -fno-builtin-free
# Valgrind tells new from malloc by the function's address, so no two may be folded. dlopen needs
# its tail call in a debugging build too.
$(am_libvgsafe_malloc_la_OBJECTS): override CXXFLAGS += -O2 -fno-ipa-icf
libvgsafe_malloc_la_LIBADD = libvgsafe.la
libvgsafe_malloc_la_LDFLAGS = -avoid-version $(RESIDENT_LDFLAGS) \
  -Wl,--exclude-libs,ALL -Wl,$(RENAMED_JEMALLOC),-lm,-lgcc,-lgcc_s,-lc
EXTRA_libvgsafe_malloc_la_DEPENDENCIES = $(RENAMED_JEMALLOC)

# The static jemalloc under names of its own, and with no constructor, so that it starts only if the
# heap serves. The two members that give a new arena its default extent hooks give it ours.
RENAMED_JEMALLOC = libjemalloc-renamed.a
JEMALLOC_NAMES = aligned_alloc calloc free mallctl malloc malloc_conf_2_conf_harder \
  malloc_usable_size memalign posix_memalign realloc valloc
$(RENAMED_JEMALLOC): $(JEMALLOC_ARCHIVE) $(srcdir)/%D%/local.mk
	$(AM_V_GEN)$(OBJCOPY) $(foreach name,$(JEMALLOC_NAMES),--redefine-sym $(name)=jemalloc_$(name)) \
	  --remove-section=.init_array $(JEMALLOC_ARCHIVE) $@.new
	$(AM_V_at)for member in arena.pic.o base.pic.o; do $(AR) x $@.new $$member && \
	  $(OBJCOPY) --redefine-sym je_ehooks_default_extent_hooks=vgsafe_extent_hooks $$member && \
	  $(AR) rs $@.new $$member && rm $$member || exit; done; mv $@.new $@
CLEANFILES += $(RENAMED_JEMALLOC)
EXTRA_DIST += %D%/packages.txt
