bin_PROGRAMS += vgsafe
vgsafe_SOURCES = \
  %D%/environment.cpp %D%/environment.h \
  %D%/install.cpp %D%/install.h \
  %D%/main.cpp \
  %D%/text.cpp %D%/text.h

# The folders are known only to make.
BUILT_SOURCES += cli/configured.h
CLEANFILES += cli/configured.h
$(vgsafe_OBJECTS): | cli/configured.h
cli/configured.h: Makefile
	$(AM_V_GEN)$(MKDIR_P) cli && { \
	  echo '#pragma once'; \
	  printf 'namespace configured { inline constexpr const char* %s = R"(%s)"; }\n' \
	    prefix "$(prefix)" bindir "$(bindir)" libdir "$(libdir)" mandir "$(mandir)" \
	    pkglibexecdir "$(pkglibexecdir)" plugindir "$(plugindir)" version "$(VERSION)" \
	    ompi_info "$(OMPI_INFO)" ompi_sysconfdir "$(OMPI_SYSCONFDIR)" \
	    ompi_version "$(OMPI_VERSION)"; \
	} >$@
