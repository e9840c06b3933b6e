if HAVE_VERBS
lib_LTLIBRARIES += libvgsafe-verbs.la
endif
libvgsafe_verbs_la_SOURCES = %D%/registrar.cpp
libvgsafe_verbs_la_CXXFLAGS = $(AM_CXXFLAGS) $(VERBS_CFLAGS)
libvgsafe_verbs_la_LIBADD = libvgsafe.la $(VERBS_LIBS)
libvgsafe_verbs_la_LDFLAGS = $(RESIDENT_LDFLAGS)
EXTRA_DIST += %D%/packages.txt
