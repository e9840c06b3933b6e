EXTRA_DIST += %D%/packages.txt %D%/plots.py %D%/results.py %D%/run_suites.py %D%/sample.h %D%/sample.py

PINS_CPPFLAGS =
PINS_LIBS = $(URING_LIBS)
if HAVE_VERBS
PINS_CPPFLAGS += -DWITH_VERBS $(VERBS_CFLAGS)
PINS_LIBS += $(VERBS_LIBS)
endif
LINT_CPPFLAGS += $(PINS_CPPFLAGS)
EXTRA_PROGRAMS += %D%/which_pins
%C%_which_pins_SOURCES = %D%/which_pins.cpp %D%/real_pins.h
%C%_which_pins_CPPFLAGS = $(AM_CPPFLAGS) $(PINS_CPPFLAGS)
%C%_which_pins_LDADD = $(PINS_LIBS)
BENCH_NEEDS += %D%/which_pins

# Options for the runner go in BENCH_FLAGS, such as "--repeats 9 cache programs".
.PHONY: bench
bench: all
	@$(MAKE) $(AM_MAKEFLAGS) --silent $(BENCH_NEEDS) $(BENCH_SUITES)
	@eval "$$('$(bindir)/vgsafe' env || echo 'echo "run make install first" >&2; exit 1')" && \
	  VGSAFE_BENCH_BUILD='$(abs_builddir)' VGSAFE_BENCH_SOURCE='$(abs_srcdir)' \
	  VGSAFE_BENCH_PINS='$(PINS_CPPFLAGS) $(PINS_LIBS)' \
	  PYTHONPATH='$(abs_srcdir)/%D%' '$(abs_srcdir)/%D%/run_suites.py' \
	  --suites '$(BENCH_SUITES)' $(BENCH_FLAGS)
