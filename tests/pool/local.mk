check_PROGRAMS += %D%/pool_test
tests_pool_pool_test_SOURCES = %D%/pool_test.cpp
tests_pool_pool_test_LDADD = $(UNIT_TEST_LIBS)
