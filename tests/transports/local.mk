check_PROGRAMS += %D%/transports_test
%C%_transports_test_SOURCES = %D%/transports_test.cpp
%C%_transports_test_CPPFLAGS = $(AM_CPPFLAGS) -DBOOST_TEST_DYN_LINK
%C%_transports_test_LDADD = libtransports.la $(UNIT_TEST_LIBS)

EXTRA_DIST += %D%/bystander.c %D%/fabric_first.c %D%/kernel_pins.h %D%/packages.txt \
  %D%/many_shared.c %D%/short_messages.c %D%/stale_arrays.py %D%/stale_both.c \
  %D%/stale_calls.c %D%/test_on_host.py %D%/test_over_soft_roce.py
