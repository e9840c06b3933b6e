libcore_la_SOURCES += \
  %D%/accounts.cpp %D%/accounts.h \
  %D%/cache.cpp %D%/cache.h \
  %D%/cache_group.cpp %D%/cache_group.h \
  %D%/hint_table.cpp %D%/hint_table.h \
  %D%/housekeeper.cpp %D%/housekeeper.h \
  %D%/lane.cpp %D%/lane.h \
  %D%/region.h \
  %D%/region_index.cpp %D%/region_index.h \
  %D%/registrar.h \
  %D%/ring_registrar.h \
  %D%/widening.cpp %D%/widening.h
EXTRA_DIST += %D%/packages.txt
