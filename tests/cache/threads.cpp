// Threads against each other, checked through real pins.
#include <cstring>
#include <latch>
#include <random>
#include <thread>

#include "fixtures.h"
#include "pool/pool.h"

namespace vgsafe::test {
namespace {

constexpr unsigned kThreads = 4;

template <typename Work>
void on_threads(Work work) {
  std::vector<std::jthread> threads;
  for (unsigned id = 0; id < kThreads; ++id) threads.emplace_back(work, id);
}

// Writes a new value at both ends, and reads those through the pin.
bool sends_fresh_value(RealCache& test, char* buffer, std::size_t size) {
  static std::atomic<std::uint64_t> next{1};
  const std::uint64_t value = next++;
  char* ends[] = {buffer, buffer + size - sizeof value};
  for (char* end : ends) std::memcpy(end, &value, sizeof value);
  const Cache::Acquired acquired = test.cache.acquire(buffer, size, 1);
  if (acquired.error != 0) return false;
  const bool right = test.pins->delivers(acquired.record, ends[value % 2], sizeof value);
  Cache::release(acquired.record);
  return right;
}

// One buffer that keeps changing its memory, by each allocator in turn.
class Buffer {
 public:
  Buffer() { renew(0); }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { release(); }

  void renew(std::size_t dice) {
    release();
    kind_ = dice % 3;
    size = (1 + dice / 3 % 8) * page_size();
    data = static_cast<char*>(kind_ == 0   ? map(size)
                              : kind_ == 1 ? std::malloc(size)
                                           : pool::allocate(size, 1));
  }
  void discard() const {
    if (kind_ != 1) madvise(data, size, MADV_DONTNEED);
  }

  char* data = nullptr;
  std::size_t size = 0;

 private:
  void release() {
    if (data != nullptr && kind_ == 0) munmap(data, size);
    if (kind_ == 1) std::free(data);
    if (kind_ == 2) std::ignore = pool::deallocate(data);
  }

  std::size_t kind_ = 0;
};

std::size_t wrong_transfers(RealCache& test, std::size_t operations, unsigned seed) {
  std::atomic<std::size_t> wrong{0};
  const Mapped common{kThreads * page_size()};
  on_threads([&](unsigned id) {
    std::minstd_rand random{seed + id};
    std::array<Buffer, 6> buffers;
    for (std::size_t step = 0; step < operations / kThreads; ++step) {
      Buffer& buffer = buffers[random() % buffers.size()];
      const auto dice = random() % 100;
      if (dice < 6) buffer.renew(random());
      if (dice == 6) buffer.discard();
      if (dice == 7) Cache::evict_one();
      if (dice < 90) {
        wrong += sends_fresh_value(test, buffer.data, buffer.size) ? 0 : 1;
      } else {
        const Cache::Acquired acquired = test.cache.acquire(common.data(), common.size(), 1);
        acquired.error == 0 ? Cache::release(acquired.record) : void(++wrong);
      }
    }
  });
  return wrong;
}

void stress(const char* max_regions) {
  const std::size_t operations = amount("VGSAFE_TEST_OPERATIONS", 40000);
  const Setting setting{"max_regions", max_regions};
  RealCache test;
  BOOST_TEST(wrong_transfers(test, operations / 10, 100) == 0U);
  const std::size_t warm = resident_bytes();
  BOOST_TEST(wrong_transfers(test, operations, 200) == 0U);
  BOOST_TEST_MESSAGE("resident KiB: " << warm / 1024 << ", then " << resident_bytes() / 1024);
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  BOOST_TEST(resident_bytes() <= warm + 2 * kMiB);
#endif
  while (Cache::evict_one()) {
  }
  BOOST_TEST(eventually([&] { return test.pins->held == 0 && counter("regions") == 0; }));
}

}  // namespace

BOOST_AUTO_TEST_CASE(threads_never_read_stale) { stress("unlimited"); }

BOOST_AUTO_TEST_CASE(threads_never_hang_at_a_cap) { stress("8"); }

BOOST_FIXTURE_TEST_CASE(another_thread_takes_the_address_at_once, RealCache) {
  const std::size_t size = 4 * page_size();
  // With room on both sides, the kernel gives this hole to nobody else.
  const std::size_t margin = 512 * kMiB;
  char* const address = Mapped{2 * margin}.data() + margin;
  std::atomic<int> wrong{0};
  std::atomic<std::size_t> rounds{0};
  on_threads([&](unsigned /*id*/) {
    while (rounds < amount("VGSAFE_TEST_ROUNDS", 3000)) {
      char* mine = map(size, address, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE);
      if (mine == address) {
        wrong += sends_fresh_value(*this, mine, size) ? 0 : 1;
        ++rounds;
      }
      // Valgrind takes the address for a hint, and maps elsewhere.
      if (mine != nullptr) munmap(mine, size);
      if (mine != address) sched_yield();
    }
  });
  BOOST_TEST(wrong == 0);
}

BOOST_AUTO_TEST_CASE(a_hole_in_owned_memory_is_given_to_nobody) {
  void* block = pool::allocate(8 * kMiB, 1);
  munmap(block, 8 * kMiB);
  std::vector<char*> mappings(2000);
  for (char*& mapping : mappings) mapping = map(kMiB);
  for (char* mapping : mappings) {
    BOOST_REQUIRE(!owned_space::contains(mapping));
    munmap(mapping, kMiB);
  }
}

BOOST_FIXTURE_TEST_CASE(threads_end_each_others_holds, CountingCache) {
  const Mapped memory{kMiB};
  // More threads at once than there are lanes.
  constexpr std::ptrdiff_t kMany = 100;
  std::array<void*, kMany> records{};
  use(memory.data(), kMiB);
  {
    std::latch all_hold{kMany};
    std::vector<std::jthread> threads;
    threads.reserve(kMany);
    for (void*& record : records) {
      threads.emplace_back([&] {
        record = cache.acquire(memory.data(), kMiB, 1).record;
        all_hold.arrive_and_wait();
      });
    }
  }
  madvise(memory.data(), kMiB, MADV_DONTNEED);
  for (void* record : records) {
    BOOST_REQUIRE(!Cache::evict_one() && pins.held == 1U);
    Cache::release(record);
  }
  BOOST_TEST(eventually([this] { return pins.made == 1 && pins.held == 0; }));

  // No note of those holds is left to burden the slot's next lives.
  for (int life = 0; life < 20; ++life) {
    use(memory.data(), kMiB);
    BOOST_REQUIRE(Cache::evict_one());
  }
}

BOOST_AUTO_TEST_CASE(caches_come_and_go_on_many_threads) {
  std::atomic<std::size_t> left{0};
  on_threads([&](unsigned /*id*/) {
    for (int round = 0; round < 50; ++round) {
      Pins pins;
      {
        Cache cache{pins};
        const Mapped memory{kMiB};
        Cache::release(cache.acquire(memory.data(), kMiB, 1).record);
      }
      left += pins.held;
    }
  });
  BOOST_TEST(left == 0U);
}

}  // namespace vgsafe::test
