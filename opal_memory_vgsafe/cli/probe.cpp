// The MPI program through which `vgsafe doctor` looks. It prints lines of the form
// "probe:KEY=VALUE", and tests the cache if vgsafe is active.
#include <dlfcn.h>
#include <mpi.h>
#include <sys/syscall.h>

#include <chrono>
#include <cstdio>
#include <cstring>
#include <memory>
#include <string>

#include "cache/cache.h"
#include "cache/ring_registrar.h"
#include "pool/pool.h"

namespace vgsafe {
namespace {

constexpr std::chrono::milliseconds kTestTime{1400};

void tell(const char* key, const std::string& value) {
  std::printf("probe:%s=%s\n", key, value.c_str());
  std::fflush(stdout);
}

// Pins for real where io_uring is allowed, and otherwise only counts.
class TestRegistrar final : public Registrar {
 public:
  explicit TestRegistrar(Range trial) {
    unsigned slot = 0;
    error_ = ring_.error() != 0 ? ring_.error() : ring_.pin(trial, 0, &slot);
    if (error_ == 0) ring_.unpin(trial, &slot);
  }

  std::size_t record_size() const noexcept override { return ring_.record_size(); }
  int pin(Range pages, Access access, void* record) noexcept override {
    ++pins;
    return error_ == 0 ? ring_.pin(pages, access, record) : 0;
  }
  void unpin(Range pages, void* record) noexcept override {
    if (error_ == 0) ring_.unpin(pages, record);
  }

  int error() const { return error_; }
  // Whether a network card would see what the program wrote.
  bool shows(const void* record, const std::uint64_t* word) {
    std::uint64_t seen = 0;
    return error_ != 0 || (ring_.read_through(record, word, sizeof seen, &seen) && seen == *word);
  }

  std::atomic<std::uint64_t> pins{0};

 private:
  RingRegistrar ring_{64};
  int error_;
};

class SelfTest {
 public:
  explicit SelfTest(void* owned) : owned_{owned}, registrar_{page_at(owned)} {}

  void run() {
    const bool watching = watch::why_off() == watch::Refusal::none;
    tell("watcher", watching                                       ? "on"
                    : watch::why_off() == watch::Refusal::excluded ? "excluded"
                                                                   : "missing");
    tell("pins", registrar_.error() == 0 ? "real" : std::strerror(registrar_.error()));
    const auto end = std::chrono::steady_clock::now() + kTestTime;
    std::uint64_t releases = 0;
    void* page = map(nullptr, 0);
    for (; page != MAP_FAILED && std::chrono::steady_clock::now() < end; ++releases) {
      if (!use(page)) ++stale_;  // It is new, or was just released.
      reuse(page);
      reuse(owned_);
      page = release(page, releases);
    }
    tell("releases", std::to_string(releases));
    tell("stale", std::to_string(stale_));
    tell("reuses", std::to_string(reuses_));
    tell("hits", std::to_string(hits_));
    if (error_ != 0) tell("error", std::strerror(error_));
  }

 private:
  static std::size_t page_size() { return sysconf(_SC_PAGESIZE); }
  static Range page_at(void* start) {
    return {reinterpret_cast<Address>(start), reinterpret_cast<Address>(start) + page_size()};
  }
  static void* map(void* where, int flags) {
    return mmap(where, page_size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1,
                0);
  }

  // In ways that hooks on the C library do not hear.
  static void* release(void* page, std::uint64_t round) {
    if (round % 3 == 0) return map(page, MAP_FIXED);
    if (round % 3 == 1) {
      syscall(SYS_madvise, page, page_size(), MADV_DONTNEED);
      return page;
    }
    syscall(SYS_munmap, page, page_size());
    return map(page, 0);
  }

  // Whether the use made a registration.
  bool use(void* page) {
    auto* word = static_cast<std::uint64_t*>(page);
    *word = ++stamp_;
    const std::uint64_t pins = registrar_.pins;
    const Cache::Acquired held = cache_.acquire(page, page_size(), 1);
    if (held.record == nullptr) {
      error_ = held.error;
      return true;
    }
    if (!registrar_.shows(held.record, word)) ++stale_;
    Cache::release(held.record);
    return registrar_.pins != pins;
  }

  void reuse(void* page) {
    ++reuses_;
    if (!use(page)) ++hits_;
  }

  void* owned_;
  TestRegistrar registrar_;
  Cache cache_{registrar_};
  std::uint64_t stamp_ = 0;
  std::uint64_t stale_ = 0;
  std::uint64_t reuses_ = 0;
  std::uint64_t hits_ = 0;
  int error_ = 0;
};

void probe() {
  Dl_info allocator{};
  if (dladdr(dlsym(RTLD_DEFAULT, "malloc"), &allocator) != 0) tell("malloc", allocator.dli_fname);
  const auto byte = std::make_unique<char>();
  tell("heap",
       owned_space::extent().contains(reinterpret_cast<Address>(byte.get())) ? "owned" : "other");
  // Only an open memory component sends MPI_Alloc_mem to the pool.
  void* block = nullptr;
  MPI_Alloc_mem(1 << 20, MPI_INFO_NULL, static_cast<void*>(&block));
  const bool active = pool::size_of(block) != 0;
  tell("active", active ? "yes" : "no");
  if (active) SelfTest{block}.run();
  MPI_Free_mem(block);
}

}  // namespace
}  // namespace vgsafe

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  vgsafe::probe();
  MPI_Finalize();
}
