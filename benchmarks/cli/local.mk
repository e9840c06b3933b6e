BENCH_SUITES += %D%/command_suite.py
EXTRA_DIST += %D%/command_suite.py %D%/packages.txt
