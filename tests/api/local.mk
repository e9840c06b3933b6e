check_PROGRAMS += %D%/api_test
tests_api_api_test_SOURCES = %D%/api_test.cpp
tests_api_api_test_LDADD = $(UNIT_TEST_LIBS) $(URING_LIBS)
EXTRA_DIST += %D%/misuse.c %D%/packages.txt %D%/test_api.py %D%/verbs_edges.c
