libcore_la_SOURCES += %D%/heap_blocks.h %D%/tool.h
