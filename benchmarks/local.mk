EXTRA_DIST += %D%/packages.txt %D%/plots.py %D%/results.py %D%/run_suites.py %D%/sample.h %D%/sample.py

# Options for the runner go in BENCH_FLAGS, such as "--repeats 9 cache programs".
.PHONY: bench
bench: all $(BENCH_NEEDS)
	@$(MAKE) $(AM_MAKEFLAGS) --silent $(BENCH_SUITES)
	@eval "$$('$(bindir)/vgsafe' env || echo 'echo "run make install first" >&2; exit 1')" && \
	  VGSAFE_BENCH_BUILD='$(abs_builddir)' VGSAFE_BENCH_SOURCE='$(abs_srcdir)' \
	  PYTHONPATH='$(abs_srcdir)/%D%' '$(abs_srcdir)/%D%/run_suites.py' \
	  --suites '$(BENCH_SUITES)' $(BENCH_FLAGS)
