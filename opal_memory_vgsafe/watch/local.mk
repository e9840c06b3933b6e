libcore_la_SOURCES += \
  %D%/listener.cpp %D%/listener.h \
  %D%/mappings.cpp %D%/mappings.h \
  %D%/static_data.h \
  %D%/userfault.cpp %D%/userfault.h \
  %D%/watched_mappings.cpp %D%/watched_mappings.h \
  %D%/watcher.cpp %D%/watcher.h
