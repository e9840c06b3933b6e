// Every way to lose pages. After each, the cache has to deliver the new bytes at the old address.
#include <dlfcn.h>
#include <fcntl.h>
#include <liburing.h>
#include <malloc.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <cstring>
#include <thread>

#include "fixtures.h"
#include "pool/pool.h"

namespace vgsafe::test {
namespace {

constexpr std::size_t kSize = 512 << 10;
constexpr std::size_t kPart = kSize / 4;
constexpr int kFresh = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
constexpr int kDontNeedLocked = 24;

enum class Kept { yes, no, either };
// Whether a pin from before the route holds other pages afterwards.
enum class Loses { yes, maybe };

// A route returns false where this system lacks it.
void check(const std::string& name, char* buffer, Kept kept, const std::function<bool()>& route,
           Loses loses = Loses::yes, std::size_t size = kSize) {
  BOOST_TEST_INFO_SCOPE(name);
  RealCache test;
  std::memset(buffer, 1, size);
  BOOST_TEST((test.sends(buffer, size) && test.sends(buffer, size)));
  const bool watching = watch::why_off() == watch::Refusal::none;
  if (kept != Kept::either)
    BOOST_TEST(test.pins->made == (watching && kept == Kept::yes ? 1U : 2U));

  void* witness = nullptr;
  const Range pages = Range::of(buffer, size).whole_pages();
  BOOST_REQUIRE(test.pins->pin(pages, 1, &witness) == 0);
  if (route()) {
    std::memset(buffer, 2, size);
    BOOST_TEST(test.sends(buffer, size));
    if (loses == Loses::yes) BOOST_TEST(!test.pins->delivers(&witness, buffer, size));
    BOOST_TEST_MESSAGE("route checked: " << name);
  } else {
    BOOST_TEST_MESSAGE("route not available: " << name);
  }
  test.pins->unpin(pages, &witness);
}

bool unmap_and_map(char* start, std::size_t size) {
  return munmap(start, size) == 0 && map(size, start, kFresh) != nullptr;
}

bool move(void* from, void* to, std::size_t size, int flags = 0) {
  return mremap(from, size, size, MREMAP_MAYMOVE | MREMAP_FIXED | flags, to) == to;
}

bool attach_segment(char* address, std::size_t size, int flags) {
  const int id = shmget(IPC_PRIVATE, size, 0600);
  const bool attached = shmat(id, address, flags) == address;
  shmctl(id, IPC_RMID, nullptr);
  return attached;
}

bool discard_by_io_uring(char* buffer) {
  io_uring ring{};
  if (io_uring_queue_init(1, &ring, 0) != 0) return false;
  io_uring_prep_madvise(io_uring_get_sqe(&ring), buffer, kSize, MADV_DONTNEED);
  io_uring_submit(&ring);
  io_uring_cqe* done = nullptr;
  const bool discarded = io_uring_wait_cqe(&ring, &done) == 0 && done->res == 0;
  io_uring_queue_exit(&ring);
  return discarded;
}

bool discard_by_process_madvise(char* buffer) {
  const int process = static_cast<int>(syscall(SYS_pidfd_open, getpid(), 0));
  const iovec range{buffer, kSize};
  const bool discarded = syscall(SYS_process_madvise, process, &range, 1, MADV_DONTNEED, 0) > 0;
  close(process);
  return discarded;
}

struct Route {
  const char* name;
  bool (*run)(char* buffer);
  Loses loses = Loses::yes;
};

const Route kRoutes[] = {
    {"munmap", [](char* p) { return unmap_and_map(p, kSize); }},
    {"munmap of the head", [](char* p) { return unmap_and_map(p, kPart); }},
    {"munmap of the middle", [](char* p) { return unmap_and_map(p + kPart, page_size()); }},
    {"munmap of the tail", [](char* p) { return unmap_and_map(p + 3 * kPart, kPart); }},
    {"raw munmap",
     [](char* p) { return syscall(SYS_munmap, p, kSize) == 0 && map(kSize, p, kFresh); }},
    {"MAP_FIXED", [](char* p) { return map(kPart, p + kPart, kFresh) != nullptr; }},
    {"MAP_FIXED, shared",
     [](char* p) { return map(kPart, p, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED) != nullptr; }},
    {"mremap away",
     [](char* p) { return move(p, Mapped{kSize}.data(), kSize) && map(kSize, p, kFresh); }},
    {"mremap of a part away",
     [](char* p) { return move(p, Mapped{kPart}.data(), kPart) && map(kPart, p, kFresh); }},
    {"mremap onto it", [](char* p) { return move(map(kPart), p + kPart, kPart); }},
    {"mremap within it",
     [](char* p) { return move(p, p + kPart, kPart) && map(kPart, p, kFresh); }},
    {"mremap to shrink and grow",
     [](char* p) { return mremap(p, kSize, kPart, 0) == p && mremap(p, kPart, kSize, 0) == p; }},
    {"MREMAP_DONTUNMAP",
     [](char* p) { return move(p, Mapped{kSize}.data(), kSize, MREMAP_DONTUNMAP); }},
    {"MADV_DONTNEED", [](char* p) { return madvise(p + kPart, page_size(), MADV_DONTNEED) == 0; }},
    {"raw MADV_DONTNEED",
     [](char* p) { return syscall(SYS_madvise, p, kSize, MADV_DONTNEED) == 0; }},
    {"MADV_DONTNEED_LOCKED", [](char* p) { return madvise(p, kSize, kDontNeedLocked) == 0; }},
    {"MADV_FREE and reclaim",
     [](char* p) {
       return madvise(p, kSize, MADV_FREE) == 0 && madvise(p, kSize, MADV_PAGEOUT) == 0;
     },
     Loses::maybe},
    {"io_uring madvise", discard_by_io_uring},
    {"process_madvise", discard_by_process_madvise},
    {"mprotect",
     [](char* p) {
       return mprotect(p, kPart, PROT_NONE) == 0 && mprotect(p, kPart, PROT_READ | PROT_WRITE) == 0;
     },
     Loses::maybe},
};

// Writes while a child shares the pages.
template <pid_t (*Fork)()>
bool copy_on_write(char* buffer) {
  std::array<int, 2> hold{};
  if (pipe(hold.data()) != 0) return false;
  const pid_t child = Fork();
  if (child == 0) syscall(SYS_exit_group, read(hold[0], hold.data(), 1) - 1);
  std::memset(buffer, 3, kSize);
  const bool done = write(hold[1], "", 1) == 1 && waitpid(child, nullptr, 0) == child;
  for (const int end : hold) close(end);
  return done;
}

const Route kForks[] = {{"fork", copy_on_write<fork>, Loses::maybe},
                        {"fork without handlers", copy_on_write<_Fork>, Loses::maybe}};

void check_routes(const std::string& memory, const std::function<char*()>& obtain) {
  for (const std::span routes : {std::span<const Route>{kRoutes}, std::span<const Route>{kForks}}) {
    for (const Route& route : routes) {
      char* buffer = obtain();
      check(
          route.name + (" on " + memory), buffer, Kept::yes, [&] { return route.run(buffer); },
          route.loses);
    }
  }
}

// Frees a block and allocates until its address comes back.
void check_malloc(const std::string& name, std::size_t size,
                  const std::function<void(void*)>& release) {
  auto* block = static_cast<char*>(std::malloc(size));
  const auto address = reinterpret_cast<Address>(block);
  std::vector<void*> blocks;
  blocks.reserve(100);
  const auto route = [&] {
    release(block);
    while (blocks.size() < 100) {
      if (reinterpret_cast<Address>(blocks.emplace_back(std::malloc(size))) == address) return true;
    }
    return false;
  };
  check(name, block, Kept::either, route, Loses::maybe, size);
  for (void* other : blocks) std::free(other);
}

void check_file(const std::string& name, int sharing,
                const std::function<bool(int, char*)>& route) {
  const int file = memfd_create("route", 0);
  BOOST_REQUIRE(ftruncate(file, kSize) == 0);
  char* buffer = map(kSize, nullptr, sharing, file);
  check(name, buffer, Kept::no, [&] { return route(file, buffer); });
  munmap(buffer, kSize);
  close(file);
}

char* page_aligned(char* start) {
  return reinterpret_cast<char*>(align_up(reinterpret_cast<Address>(start), page_size()));
}

}  // namespace

BOOST_AUTO_TEST_CASE(routes_on_mapped_memory) {
  std::optional<Mapped> memory;
  check_routes("mapped memory", [&] { return memory.emplace(kSize).data(); });
}

BOOST_AUTO_TEST_CASE(routes_on_owned_memory) {
  check_routes("owned memory", [] { return static_cast<char*>(pool::allocate(kSize, 1)); });
}

BOOST_AUTO_TEST_CASE(routes_of_malloc) {
  mallopt(M_MMAP_THRESHOLD, 256 << 10);
  check_malloc("free of a mapped block", 2 * kMiB, std::free);
  check_malloc("realloc", 2 * kMiB, [](void* block) { std::free(std::realloc(block, 64 * kMiB)); });
  mallopt(M_MMAP_THRESHOLD, 16 * kMiB);
  mallopt(M_TRIM_THRESHOLD, 64 << 10);
  check_malloc("trimming of the main heap", 2 * kMiB, std::free);
  std::jthread{[] { check_malloc("trimming of a thread's arena", 2 * kMiB, std::free); }}.join();
  mallopt(M_TRIM_THRESHOLD, 256 * kMiB);
  check_malloc("malloc_trim", 2 * kMiB, [](void* block) {
    std::free(block);
    malloc_trim(0);
  });
}

BOOST_AUTO_TEST_CASE(routes_of_brk) {
  // Room for malloc, which must not move the break in between.
  mallopt(M_MMAP_THRESHOLD, 16 * kMiB);
  mallopt(M_TRIM_THRESHOLD, 256 * kMiB);
  void* volatile room = std::malloc(4 * kMiB);
  std::free(room);
  constexpr auto kStep = static_cast<std::intptr_t>(2 * kSize);
  char* start = static_cast<char*>(sbrk(kStep));
  check(
      "brk", page_aligned(start), Kept::yes,
      [&] { return sbrk(-kStep) == start + kStep && sbrk(kStep) == start; }, Loses::maybe);
}

BOOST_AUTO_TEST_CASE(routes_of_system_v) {
  const Mapped memory{kSize};
  char* buffer = memory.data();
  check("shmat over a part", buffer, Kept::yes,
        [&] { return attach_segment(buffer + kPart, kPart, SHM_REMAP); });
  BOOST_REQUIRE(map(kSize, buffer, kFresh));
  check("shmat over it, shmdt and mmap", buffer, Kept::yes, [&] {
    return attach_segment(buffer, kSize, SHM_REMAP) && shmdt(buffer) == 0 &&
           map(kSize, buffer, kFresh);
  });
  BOOST_REQUIRE(munmap(buffer, kSize) == 0 && attach_segment(buffer, kSize, 0));
  check("shmdt and shmat", buffer, Kept::no,
        [&] { return shmdt(buffer) == 0 && attach_segment(buffer, kSize, 0); });
}

BOOST_FIXTURE_TEST_CASE(routes_of_system_v_before_a_new_watch, RealCache) {
  const Mapped memory{2 * kSize};
  char* buffer = memory.data();
  mprotect(buffer + kSize, kSize, PROT_NONE);
  BOOST_TEST(sends(buffer, kSize));
  if (!attach_segment(buffer, kSize, SHM_REMAP)) return;
  BOOST_REQUIRE(shmdt(buffer) == 0 && map(2 * kSize, buffer, kFresh));
  std::memset(buffer, 1, 2 * kSize);
  BOOST_TEST((sends(buffer + kSize, kSize) && sends(buffer, kSize)));
}

BOOST_AUTO_TEST_CASE(routes_of_files) {
  const auto truncate = [](int file, char*) {
    return ftruncate(file, 0) == 0 && ftruncate(file, kSize) == 0;
  };
  check_file("ftruncate", MAP_SHARED, truncate);
  check_file("ftruncate under a private mapping", MAP_PRIVATE, truncate);
  check_file("hole punching", MAP_SHARED, [](int file, char*) {
    return fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, kPart, kPart) == 0;
  });
  check_file("MADV_REMOVE", MAP_SHARED,
             [](int, char* buffer) { return madvise(buffer, kPart, MADV_REMOVE) == 0; });
}

BOOST_AUTO_TEST_CASE(routes_of_libraries) {
  const char* path = std::getenv("VGSAFE_TEST_LIBRARY");
  if (path == nullptr) path = TEST_LIBRARY;
  void* library = dlopen(path, RTLD_NOW);
  BOOST_REQUIRE_MESSAGE(library != nullptr, path);
  char* array = static_cast<char*>(dlsym(library, "array"));
  check("dlclose", page_aligned(array), Kept::yes, [&] {
    dlclose(library);
    library = dlopen(path, RTLD_NOW);
    return dlsym(library, "array") == array;
  });
  dlclose(library);
}

BOOST_FIXTURE_TEST_CASE(routes_of_thread_stacks, RealCache) {
  // glibc discards a stack as its thread ends, and gives it to the next.
  for (int round = 1; round <= 3; ++round) {
    bool right = false;
    std::jthread{[&] {
      std::array<char, kSize> on_stack;
      on_stack.fill(static_cast<char>(round));
      right = sends(on_stack.data(), kSize);
    }}.join();
    BOOST_TEST(right);
  }
}

BOOST_AUTO_TEST_CASE(routes_of_the_executable) {
  static std::array<char, 2 * kSize> zeroed;
  static std::array<char, 2 * kSize> initialised{1};
  std::array<char, 2 * kSize> on_stack{};
  for (auto [name, array] :
       {std::pair{"bss", &zeroed}, {"data", &initialised}, {"stack", &on_stack}}) {
    char* buffer = page_aligned(array->data());
    check(std::string{"MADV_DONTNEED on "} + name, buffer,
          array == &initialised ? Kept::either : Kept::yes,
          [&] { return madvise(buffer, kSize, MADV_DONTNEED) == 0; });
  }
  char* buffer = page_aligned(initialised.data());
  check("MAP_FIXED on data", buffer, Kept::either,
        [&] { return map(kSize, buffer, kFresh) != nullptr; });
  check("shmat on what was data", buffer, Kept::either,
        [&] { return attach_segment(buffer, kSize, SHM_REMAP); });
}

BOOST_AUTO_TEST_CASE(routes_of_huge_pages) {
  constexpr std::size_t kHuge = 2 * kMiB;
  const Mapped memory{2 * kHuge};
  auto* buffer = reinterpret_cast<char*>(align_up(reinterpret_cast<Address>(memory.data()), kHuge));
  madvise(buffer, kHuge, MADV_HUGEPAGE);
  check("MADV_DONTNEED inside a transparent huge page", buffer, Kept::yes,
        [&] { return madvise(buffer + kPart, page_size(), MADV_DONTNEED) == 0; });
  if (map(kHuge, buffer, kFresh | MAP_HUGETLB) == nullptr) {
    BOOST_TEST_MESSAGE("route not available: hugetlb");
    return;
  }
  check("hugetlb", buffer, Kept::no,
        [&] { return map(kHuge, buffer, kFresh | MAP_HUGETLB) != nullptr; });
}

}  // namespace vgsafe::test
