// What each allocation call promises. With ASIDE set, no block may be owned; otherwise all must be.
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/wait.h>

#include <atomic>
#include <bitset>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <random>
#include <thread>
#include <utility>
#include <vector>

#include "cases.h"

extern "C" {
void* __libc_malloc(std::size_t);
void __libc_freeres();
}

// Clang before 19 does not declare the sized forms.
#ifndef __cpp_sized_deallocation
void operator delete(void*, std::size_t) noexcept;
void operator delete[](void*, std::size_t) noexcept;
void operator delete(void*, std::size_t, std::align_val_t) noexcept;
void operator delete[](void*, std::size_t, std::align_val_t) noexcept;
#endif

namespace {

constexpr std::size_t kSizes[] = {0, 1, 8, 100, 4096, 4097, 40'000, 65'536, 300'000, 3 * kMiB};
volatile std::size_t impossible = SIZE_MAX / 4;

void* use(void* block, std::size_t size, std::size_t alignment = 1) {
  const bool aside = std::getenv("ASIDE") != nullptr;
  CHECK(block != nullptr && owned(block) != aside);
  // mimalloc 2.0 misaligns some blocks by itself.
  alignment = aside ? 1 : std::max(alignment, alignof(std::max_align_t));
  CHECK(reinterpret_cast<std::uintptr_t>(block) % alignment == 0);
  CHECK(malloc_usable_size(block) >= size);
  return std::memset(block, 7, size);
}

void family() {
  const auto page = static_cast<std::size_t>(getpagesize());
  for (const std::size_t size : kSizes) {
    void* first = use(malloc(size), size);
    free(use(malloc(size), size));
    free(first);
    void* zeroed = calloc(size, 1);
    CHECK(filled_with(zeroed, size, 0));
    free(use(zeroed, size));
    free(use(realloc(nullptr, size), size));
    free(use(reallocarray(nullptr, size + 1, 2), 2 * size));
    free(use(valloc(size), size, page));
    free(use(pvalloc(size + 1), (size / page + 1) * page, page));
    for (std::size_t alignment = 8; alignment <= 2 * kMiB; alignment *= 8) {
      void* block = nullptr;
      CHECK(posix_memalign(&block, alignment, size) == 0);
      free(use(block, size, alignment));
      free(use(memalign(alignment, size), size, alignment));
      free(use(aligned_alloc(alignment, (size / alignment + 1) * alignment), size, alignment));
    }
  }
  free(use(strdup("made inside glibc"), 1));
  free(nullptr);
  malloc_trim(0);
}

void staggering() {
  std::bitset<64> cache_sets;
  for (int array = 0; array < 20; ++array) {
    cache_sets.set(reinterpret_cast<std::uintptr_t>(malloc(kMiB)) / 64 % 64);
  }
  CHECK(cache_sets.count() >= 5);
}

void operators() {
  constexpr std::align_val_t kAligned{512};
  for (const std::size_t size : kSizes) {
    operator delete(use(operator new(size), size));
    operator delete(use(operator new(size), size), size);
    operator delete(use(operator new(size, std::nothrow), size), std::nothrow);
    operator delete(use(operator new(size, kAligned), size, 512), kAligned);
    operator delete(use(operator new(size, kAligned), size, 512), size, kAligned);
    operator delete(use(operator new(size, kAligned, std::nothrow), size), kAligned, std::nothrow);
    operator delete[](use(operator new[](size), size));
    operator delete[](use(operator new[](size), size), size);
    operator delete[](use(operator new[](size, std::nothrow), size), std::nothrow);
    operator delete[](use(operator new[](size, kAligned), size, 512), kAligned);
    operator delete[](use(operator new[](size, kAligned), size, 512), size, kAligned);
    operator delete[](use(operator new[](size, kAligned, std::nothrow), size), kAligned,
                      std::nothrow);
  }
}

void resizing() {
  for (const std::size_t from : kSizes) {
    for (const std::size_t to : kSizes) {
      void* block = use(malloc(from), from);
      void* neighbour = use(malloc(from), from);
      block = realloc(block, to + 1);
      CHECK(filled_with(block, std::min(from, to), 7));
      free(use(block, to + 1));
      free(neighbour);
    }
  }
}

bool lacks_memory(const void* block) {
  return block == nullptr && std::exchange(errno, 0) == ENOMEM;
}

void failures() {
  for (const std::size_t size : {std::size_t{impossible}, impossible * 4 + 3}) {
    errno = 0;
    CHECK(lacks_memory(malloc(size)));
    CHECK(lacks_memory(calloc(size, 1)));
    CHECK(lacks_memory(calloc(size, 16)));
    CHECK(lacks_memory(reallocarray(nullptr, size, 16)));
    CHECK(lacks_memory(memalign(64, size)));
    CHECK(lacks_memory(pvalloc(size)));
    for (const std::size_t old_size : kSizes) {
      void* block = use(malloc(old_size), old_size);
      void* const volatile kept = block;
      CHECK(lacks_memory(realloc(block, size)) && filled_with(kept, old_size, 7));
      CHECK(realloc(kept, 0) == nullptr && errno == 0);
    }
    void* untouched = &errno;
    CHECK(posix_memalign(&untouched, 64, size) == ENOMEM);
    CHECK(posix_memalign(&untouched, 48, 1) == EINVAL);
    CHECK(posix_memalign(&untouched, 2, 1) == EINVAL && untouched == &errno);
  }

  static int handled = 0;
  std::set_new_handler([] {
    if (++handled == 3) std::set_new_handler(nullptr);
  });
  bool threw = false;
  try {
    operator delete[](operator new[](impossible));
  } catch (const std::bad_alloc&) {
    threw = true;
  }
  CHECK(threw && handled == 3 && operator new(impossible, std::nothrow) == nullptr);
}

void foreign() {
  const std::size_t before = mallinfo2().uordblks + mallinfo2().hblkhd;
  for (const std::size_t size : {std::size_t{2000}, 40 * kMiB}) {
    void* block = std::memset(__libc_malloc(size), 3, size);
    CHECK(!owned(block) && malloc_usable_size(block) >= size);
    block = realloc(block, 2 * size);
    CHECK(filled_with(block, size, 3) && !owned(block));
    free(block);
    operator delete(__libc_malloc(size), size);
  }
  CHECK(mallinfo2().uordblks + mallinfo2().hblkhd < before + 2000);
}

void deep_binding() {
  void* earlier[] = {use(malloc(100), 100), use(malloc(kMiB), kMiB)};
  // Found only through this program's own RUNPATH.
  void* library = dlopen("libdeep.so", RTLD_NOW | RTLD_DEEPBIND);
  CHECK(library != nullptr);
  const auto make = reinterpret_cast<void* (*)(std::size_t)>(dlsym(library, "make"));
  const auto discard = reinterpret_cast<void (*)(void*)>(dlsym(library, "discard"));
  free(realloc(make(100), kMiB));
  discard(strdup("made outside the library"));
  discard(malloc(kMiB));
  for (void* block : earlier) {
    block = realloc(block, 2 * kMiB);
    CHECK(filled_with(block, 100, 7));
    discard(block);
  }
}

// Blocks change hands, so that each thread frees what others made.
void churn(unsigned seed, int steps) {
  static std::atomic<void*> shelf[64];
  std::mt19937 random{seed};
  for (int step = 0; step < steps; ++step) {
    const std::size_t size = 8 + random() % (std::size_t{1} << random() % 22);
    void* block = shelf[random() % 64].exchange(use(malloc(size), 8));
    CHECK(block == nullptr || filled_with(block, 8, 7));
    free(step % 8 == 0 ? use(realloc(block, size), size) : block);
  }
}

void threads_and_forks() {
  std::vector<std::thread> threads;
  for (unsigned seed = 0; seed < 12; ++seed) threads.emplace_back(churn, seed, 4000);
  for (int forks = 0; forks < 20; ++forks) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      churn(forks, 100);
      _exit(0);
    }
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
  }
  for (std::thread& thread : threads) thread.join();
}

void* early_block = nullptr;

void early(int argc, char** argv, char** /*environment*/) {
  if (std::strcmp(argv[argc - 1], "whole_life") == 0) early_block = malloc(kMiB);
}
// Runs before every constructor, the C library's included.
[[gnu::used, gnu::section(".preinit_array")]] const auto kEarly = early;

void whole_life() {
  use(early_block, kMiB);
  pthread_key_t key{};
  pthread_key_create(&key, [](void* block) { free(block), family(); });
  std::thread{[key] { pthread_setspecific(key, malloc(100)); }}.join();
  std::atexit([] {
    free(early_block);
    std::puts("exiting");
    __libc_freeres();
    family();
  });
}

void second_free() {
  void* const volatile block = malloc(kMiB);
  free(block);
  free(block);
}

}  // namespace

int main(int argc, char** argv) {
  return run_cases(argc, argv,
                   {{"family", family},
                    {"operators", operators},
                    {"staggering", staggering},
                    {"resizing", resizing},
                    {"failures", failures},
                    {"foreign", foreign},
                    {"deep_binding", deep_binding},
                    {"threads_and_forks", threads_and_forks},
                    {"whole_life", whole_life},
                    {"second_free", second_free}});
}
