examplesdir = $(docdir)/examples
dist_examples_DATA = %D%/CMakeLists.txt %D%/buffers.c %D%/containers.cpp %D%/heap.c %D%/rdma_write.c
