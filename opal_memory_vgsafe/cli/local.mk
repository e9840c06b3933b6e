bin_PROGRAMS += vgsafe
vgsafe_SOURCES = \
  %D%/baseline.cpp %D%/baseline.h \
  %D%/doctor.cpp %D%/doctor.h \
  %D%/environment.cpp %D%/environment.h \
  %D%/files.cpp %D%/files.h \
  %D%/findings.cpp %D%/findings.h \
  %D%/format_html.cpp \
  %D%/format_json.cpp \
  %D%/format_junit.cpp \
  %D%/format_sarif.cpp \
  %D%/format_text.cpp \
  %D%/formats.h \
  %D%/inputs.cpp %D%/inputs.h \
  %D%/install.cpp %D%/install.h \
  %D%/launch.cpp %D%/launch.h \
  %D%/main.cpp \
  %D%/massif.cpp %D%/massif.h \
  %D%/merge.cpp %D%/merge.h \
  %D%/options.cpp %D%/options.h \
  %D%/placement.cpp %D%/placement.h \
  %D%/problem_set.cpp %D%/problem_set.h \
  %D%/process.cpp %D%/process.h \
  %D%/progress.cpp %D%/progress.h \
  %D%/publisher.cpp %D%/publisher.h \
  %D%/ranks.cpp %D%/ranks.h \
  %D%/report.cpp %D%/report.h \
  %D%/results.cpp %D%/results.h \
  %D%/stack.cpp %D%/stack.h \
  %D%/status.h \
  %D%/text.cpp %D%/text.h \
  %D%/tool.cpp %D%/tool.h \
  %D%/valgrind_xml.cpp %D%/valgrind_xml.h \
  %D%/xml_records.h \
  %D%/xml_stacks.h
vgsafe_CPPFLAGS = $(AM_CPPFLAGS) $(CLI_CPPFLAGS)
vgsafe_LDADD = $(CLI_LIBS)
LINT_CPPFLAGS += $(CLI_CPPFLAGS)
EXTRA_DIST += %D%/packages.txt %D%/page.mustache

dist_man1_MANS = %D%/vgsafe.1
completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = %D%/completion/vgsafe

pkglibexec_PROGRAMS = vgsafe-probe
vgsafe_probe_SOURCES = %D%/probe.cpp
vgsafe_probe_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CPPFLAGS) $(URING_CFLAGS)
vgsafe_probe_LDADD = libvgsafe.la $(MPI_LIBS) $(URING_LIBS) -ldl

BUILT_SOURCES += cli/configured.h cli/page.h
CLEANFILES += cli/configured.h cli/page.h
$(vgsafe_OBJECTS): | cli/configured.h cli/page.h

# The folders are known only to make.
cli/configured.h: Makefile
	$(AM_V_GEN)$(MKDIR_P) cli && { \
	  echo '#pragma once'; \
	  printf 'namespace configured { inline constexpr const char* %s = R"(%s)"; }\n' \
	    prefix "$(prefix)" bindir "$(bindir)" libdir "$(libdir)" mandir "$(mandir)" \
	    pkglibexecdir "$(pkglibexecdir)" plugindir "$(plugindir)" version "$(VERSION)" \
	    ompi_info "$(OMPI_INFO)" ompi_sysconfdir "$(OMPI_SYSCONFDIR)" \
	    ompi_plugindir "$(OMPI_PLUGINDIR)" ompi_version "$(OMPI_VERSION)"; \
	} >$@

cli/page.h: %D%/page.mustache
	$(AM_V_GEN)$(MKDIR_P) cli && { \
	  printf '#pragma once\ninline constexpr const char* kPageTemplate = R"page('; \
	  cat $(srcdir)/%D%/page.mustache; echo ')page";'; \
	} >$@

# mpirun starts each rank through this name. The link is relative, so that the prefix can move.
INSTALL_HOOKS += install-rank-program
UNINSTALL_HOOKS += uninstall-rank-program
.PHONY: install-rank-program uninstall-rank-program
install-rank-program:
	$(MKDIR_P) "$(DESTDIR)$(pkglibexecdir)"
	ln -sfr "$(DESTDIR)$(bindir)/vgsafe" "$(DESTDIR)$(pkglibexecdir)/vgsafe-rank"
uninstall-rank-program:
	rm -f "$(DESTDIR)$(pkglibexecdir)/vgsafe-rank"
