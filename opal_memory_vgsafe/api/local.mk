libcore_la_SOURCES += %D%/blocks.cpp %D%/registrations.cpp

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = %D%/vgsafe.pc
if HAVE_HEAP
pkgconfig_DATA += %D%/vgsafe-malloc.pc
endif
if HAVE_VERBS
pkgconfig_DATA += %D%/vgsafe-verbs.pc
endif
cmakedir = $(libdir)/cmake/vgsafe
cmake_DATA = %D%/vgsafe-config.cmake %D%/vgsafe-config-version.cmake

PACKAGE_FILES = %D%/vgsafe.pc %D%/vgsafe-malloc.pc %D%/vgsafe-verbs.pc $(cmake_DATA)
$(PACKAGE_FILES): %: %.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(SED) -e 's|[@]libdir@|$(libdir)|g' \
	  -e 's|[@]includedir@|$(includedir)|g' -e 's|[@]VERSION@|$(VERSION)|g' $< >$@
EXTRA_DIST += $(PACKAGE_FILES:=.in)
CLEANFILES += $(PACKAGE_FILES)
