libcore_la_SOURCES += \
  %D%/heap_blocks.h \
  %D%/leak_sanitizer.cpp %D%/leak_sanitizer.h \
  %D%/libraries.cpp %D%/libraries.h \
  %D%/suppressions.cpp %D%/suppressions.h \
  %D%/tool.h
