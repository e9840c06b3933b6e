libcore_la_SOURCES += \
  %D%/backoff.h \
  %D%/counters.h \
  %D%/doorbell.h \
  %D%/export.h \
  %D%/immortal.h \
  %D%/message.cpp %D%/message.h \
  %D%/metadata_memory.cpp %D%/metadata_memory.h \
  %D%/owned_space.cpp %D%/owned_space.h \
  %D%/range.h \
  %D%/range_set.cpp %D%/range_set.h \
  %D%/release_log.cpp %D%/release_log.h \
  %D%/saved_errno.h \
  %D%/service_thread.h \
  %D%/settings.cpp %D%/settings.h \
  %D%/under_valgrind.h
EXTRA_DIST += %D%/packages.txt
