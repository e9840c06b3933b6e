libcore_la_SOURCES += \
  %D%/extent_map.cpp %D%/extent_map.h \
  %D%/extent_pool.cpp %D%/extent_pool.h \
  %D%/node.cpp %D%/node.h \
  %D%/pages.cpp %D%/pages.h \
  %D%/pool.cpp %D%/pool.h
