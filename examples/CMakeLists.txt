cmake_minimum_required(VERSION 3.16)
project(vgsafe_examples C CXX)

find_package(vgsafe 0.1 REQUIRED OPTIONAL_COMPONENTS malloc verbs)

add_executable(buffers buffers.c)
target_link_libraries(buffers PRIVATE vgsafe::vgsafe)

add_executable(containers containers.cpp)
target_compile_features(containers PRIVATE cxx_std_17)
target_link_libraries(containers PRIVATE vgsafe::vgsafe)

if(vgsafe_malloc_FOUND)
  add_executable(heap heap.c)
  target_link_libraries(heap PRIVATE vgsafe::malloc)
endif()

if(vgsafe_verbs_FOUND)
  add_executable(rdma_write rdma_write.c)
  target_link_libraries(rdma_write PRIVATE vgsafe::verbs)
endif()
