// Usage: planted bugs | blocks
#include <malloc.h>

#include <cstdlib>
#include <cstring>
#include <initializer_list>

extern "C" {

void bugs(std::size_t size) {
  char* const volatile block = static_cast<char*>(malloc(size));
  block[size] = 1;
  if (block[0] == 1) block[1] = 2;
  free(block);
  block[1] = 1;
  char* const volatile array = new char[size];
  free(array);
  auto* cycle = static_cast<void**>(malloc(size));
  *cycle = calloc(1, size);
  *static_cast<void**>(*cycle) = cycle;
}

void* by_malloc() { return malloc(1'000'000); }
void* by_calloc() { return calloc(2, 1'000'000); }
void* by_realloc() { return realloc(malloc(10), 3'000'000); }
void* by_aligned_alloc() { return aligned_alloc(64, 4'000'000); }
void* by_new() { return new char[5'000'000]; }
void* by_posix_memalign() {
  void* block = nullptr;
  return posix_memalign(&block, 64, 6'000'000) == 0 ? block : nullptr;
}
}

int main(int /*argc*/, char** argv) {
  if (std::strcmp(argv[1], "bugs") == 0) {
    for (const std::size_t size : {40, 400'000}) bugs(size);
    return 0;
  }
  void* array = by_new();
  for (void* block :
       {by_malloc(), by_calloc(), by_realloc(), by_aligned_alloc(), by_posix_memalign()}) {
    free(block);
  }
  delete[] static_cast<char*>(array);
}
