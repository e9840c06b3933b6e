// The cache at a limit, and under a registrar that calls back.
#include <sys/resource.h>
#include <unistd.h>

#include "fixtures.h"

namespace vgsafe::test {
namespace {

std::size_t occurrences(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != text.npos; at = text.find(part, at + 1)) ++count;
  return count;
}

// Holds regions until one is refused, twice. Returns what was said.
std::string exhaust(Cache& cache, std::size_t expected) {
  const Mapped memory{64 * kMiB};
  std::vector<void*> held;
  int error = 0;
  const std::string message = standard_error_of([&] {
    for (int refusals = 0; refusals < 2 && held.size() < 64;) {
      const Cache::Acquired acquired = cache.acquire(memory.data() + held.size() * kMiB, kMiB, 1);
      error = acquired.error;
      error == 0 ? held.push_back(acquired.record) : void(++refusals);
    }
  });
  for (void* record : held) Cache::release(record);
  const bool right = error == ENOMEM && held.size() == expected && occurrences(message, "\n") == 1;
  return right ? message : "held " + std::to_string(held.size());
}

}  // namespace

BOOST_AUTO_TEST_CASE(the_byte_budget_is_named_once) {
  const Setting setting{"max_pinned", "3M"};
  CountingCache test;
  BOOST_TEST(occurrences(exhaust(test.cache, 3), "memory_vgsafe_max_pinned is 3M: raise") == 1U);
}

BOOST_AUTO_TEST_CASE(the_region_budget_is_named_once) {
  const Setting setting{"max_regions", "5"};
  CountingCache test;
  BOOST_TEST(occurrences(exhaust(test.cache, 5), "memory_vgsafe_max_regions is 5: raise") == 1U);
}

BOOST_FIXTURE_TEST_CASE(a_device_limit_is_named_once, CountingCache) {
  pins.before_pin = [this](Range, Access) { return pins.held < 4 ? 0 : ENOMEM; };
  BOOST_TEST(occurrences(exhaust(cache, 4), "max_mr") >= 1U);
}

BOOST_AUTO_TEST_CASE(the_lock_limit_evicts_and_is_named_once) {
  BOOST_TEST(succeeds_in_child([] {
    const rlimit limit{4 * kMiB + kMiB / 2, 4 * kMiB + kMiB / 2};
    // io_uring charges the user, so this one should have no other process.
    if (setrlimit(RLIMIT_MEMLOCK, &limit) != 0 || (geteuid() == 0 && setuid(54321) != 0))
      return false;
    RealCache test;
    const Mapped memory{16 * kMiB};
    for (std::size_t index = 0; index < 16; ++index) {
      if (!test.sends(memory.data() + index * kMiB, kMiB)) return false;
    }
    return counter("evictions") == 12 &&
           occurrences(exhaust(test.cache, 4),
                       "RLIMIT_MEMLOCK is 4608 KiB: raise it with `ulimit -l") == 1;
  }));
}

BOOST_AUTO_TEST_CASE(a_limit_evicts_from_any_cache) {
  CountingCache idle;
  CountingCache busy;
  const Mapped memory{8 * kMiB};
  busy.pins.before_pin = [&](Range, Access) {
    return idle.pins.held + busy.pins.held < 4 ? 0 : ENOMEM;
  };
  for (std::size_t index = 0; index < 4; ++index) idle.use(memory.data() + index * kMiB, kMiB);
  BOOST_TEST(busy.use(memory.data(), kMiB) == 0);
  BOOST_TEST(idle.pins.held == 3U);
}

BOOST_AUTO_TEST_CASE(eviction_spares_what_is_in_use_and_what_is_hit) {
  const Setting setting{"max_regions", "4"};
  CountingCache test;
  const Mapped memory{64 * kMiB};
  const Cache::Acquired held = test.cache.acquire(memory.data(), kMiB, 1);
  for (std::size_t index = 2; index < 64; ++index) {
    test.use(memory.data() + kMiB, kMiB);
    test.use(memory.data() + index * kMiB, kMiB);
  }
  test.use(memory.data(), kMiB);
  BOOST_TEST(test.pins.made == 64U);
  Cache::release(held.record);
}

BOOST_FIXTURE_TEST_CASE(another_error_evicts_nothing, CountingCache) {
  const Mapped memory{2 * kMiB};
  use(memory.data(), kMiB);
  pins.before_pin = [](Range, Access) { return EFAULT; };
  BOOST_TEST(use(memory.data() + kMiB, kMiB) == EFAULT);
  BOOST_TEST(pins.held == 1U);
}

BOOST_FIXTURE_TEST_CASE(released_pins_are_dropped_with_no_further_call, CountingCache) {
  use(Mapped{kMiB}.data(), kMiB);
  BOOST_TEST(eventually([this] { return pins.made == 1 && pins.held == 0; }));
}

BOOST_FIXTURE_TEST_CASE(a_storm_of_releases_grows_nothing_and_loses_nothing, RealCache) {
  const std::size_t count = amount("VGSAFE_TEST_RELEASES", 30000);
  const Mapped memory{2 * kMiB};
  BOOST_TEST(sends(memory.data(), kMiB));
  const std::size_t before = resident_bytes();
  for (std::size_t step = 0; step < count; ++step) {
    madvise(memory.data() + (step == count / 2 ? 0 : kMiB), page_size(), MADV_DONTNEED);
  }
  BOOST_TEST(resident_bytes() <= before + kMiB);
  memory.data()[0] = 1;
  BOOST_TEST(sends(memory.data(), kMiB));
}

BOOST_AUTO_TEST_CASE(callbacks_may_allocate_release_and_register) {
  const Setting setting{"max_regions", "6"};
  const Mapped memory{16 * kMiB};
  CountingCache inner;
  std::atomic<int> failures{0};
  {
    CountingCache outer;
    const auto meddle = [&] {
      const Mapped fresh{kMiB};
      const std::vector<char> block(kMiB);
      failures += inner.use(fresh.data(), kMiB) + inner.use(block.data(), kMiB);
    };
    outer.pins.before_unpin = meddle;
    outer.pins.before_pin = [&](Range pages, Access) {
      meddle();
      if (pages.size() == kMiB) failures += outer.use(memory.data() + 15 * kMiB, page_size());
      return 0;
    };
    for (std::size_t step = 0; step < 100; ++step) {
      failures += outer.use(memory.data() + step % 15 * kMiB, kMiB);
      if (step % 3 == 0) madvise(memory.data() + step % 16 * kMiB, kMiB, MADV_DONTNEED);
    }
    BOOST_TEST(outer.pins.made >= 100U);
  }
  BOOST_TEST(failures == 0);
}

BOOST_AUTO_TEST_CASE(a_cache_ends_with_nothing_registered) {
  Pins pins;
  const Mapped memory{2 * kMiB};
  {
    Cache cache{pins};
    Cache::release(cache.acquire(memory.data(), kMiB, 1).record);
    BOOST_TEST(cache.acquire(memory.data() + kMiB, kMiB, 1).error == 0);
    BOOST_TEST(cache.acquire_uncached(memory.data(), kMiB, 1).error == 0);
  }
  BOOST_TEST((pins.made == 3U && pins.held == 0U && counter("regions") == 0U));
}

}  // namespace vgsafe::test
