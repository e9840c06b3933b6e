// What is kept, and how many registrations that takes.
#include <cstring>
#include <random>

#include "fixtures.h"
#include "pool/pool.h"

namespace vgsafe::test {
namespace {

void slide(CountingCache& test, const Mapped& memory, bool upward) {
  for (std::size_t offset = 0; offset + kMiB <= memory.size(); offset += 4096) {
    BOOST_REQUIRE(
        test.use(memory.data() + (upward ? offset : memory.size() - kMiB - offset), kMiB) == 0);
  }
}

}  // namespace

BOOST_FIXTURE_TEST_CASE(a_reused_buffer_is_registered_once, CountingCache) {
  static std::array<char, kMiB> in_static_data;
  std::array<char, 65536> on_stack{};
  std::vector<char> on_heap(50000);
  const Mapped mapped{kMiB};
  void* owned = pool::allocate(kMiB, 1);
  const std::uint64_t hits = counter("hits");
  const std::uint64_t misses = counter("misses");
  for (int round = 0; round < 10; ++round) {
    use(in_static_data.data(), in_static_data.size());
    use(on_stack.data(), on_stack.size());
    use(on_heap.data(), on_heap.size());
    use(mapped.data(), mapped.size());
    use(owned, kMiB);
  }
  BOOST_TEST(pins.made == 5U);
  BOOST_TEST(counter("misses") - misses == 5U);
  BOOST_TEST(counter("hits") - hits == 45U);
  BOOST_TEST(counter("pinned_bytes") == pins.bytes_held);
  BOOST_TEST(pool::deallocate(owned));
}

BOOST_FIXTURE_TEST_CASE(any_part_of_a_region_is_a_hit, CountingCache) {
  const Mapped memory{256 * kMiB};
  use(memory.data(), memory.size());
  std::mt19937 random{2};
  for (int step = 0; step < 100000; ++step) {
    const std::size_t offset = random() % memory.size();
    use(memory.data() + offset, random() % (memory.size() - offset) + 1);
  }
  BOOST_TEST(pins.made == 1U);
}

BOOST_FIXTURE_TEST_CASE(many_regions_are_all_kept, CountingCache) {
  constexpr std::size_t kCount = 50000;
  const Mapped memory{2 * kCount * page_size()};
  for (std::size_t step = 0; step < 2 * kCount; ++step) {
    use(memory.data() + step % kCount * 2 * page_size(), page_size());
  }
  BOOST_TEST(pins.made == kCount);
}

BOOST_FIXTURE_TEST_CASE(a_freed_pool_block_stays_pinned, CountingCache) {
  for (int round = 0; round < 20; ++round) {
    void* block = pool::allocate(4 * kMiB, 1);
    use(block, 4 * kMiB);
    BOOST_TEST(pool::deallocate(block));
  }
  BOOST_TEST(pins.made == 1U);
}

BOOST_FIXTURE_TEST_CASE(other_rights_register_the_union, CountingCache) {
  const Mapped memory{kMiB};
  Access last = 0;
  pins.before_pin = [&](Range, Access access) { return last = access, 0; };
  for (const Access access : {1U, 2U, 1U, 3U, 2U}) use(memory.data(), kMiB, access);
  BOOST_TEST(last == 3U);
  BOOST_TEST(pins.made == 2U);
  BOOST_TEST(pins.held == 1U);
}

BOOST_FIXTURE_TEST_CASE(a_refused_widening_falls_back_to_what_was_asked, CountingCache) {
  const Mapped memory{8 * kMiB};
  pins.before_pin = [](Range pages, Access) { return pages.size() > kMiB ? EFAULT : 0; };
  for (std::size_t offset = 0; offset < 100 * page_size(); offset += page_size()) {
    BOOST_TEST(use(memory.data() + offset, kMiB) == 0);
    BOOST_TEST(pins.held == 1U);
  }
}

BOOST_FIXTURE_TEST_CASE(file_mappings_are_registered_for_each_use, CountingCache) {
  char* shared = map(kMiB, nullptr, MAP_SHARED | MAP_ANONYMOUS);
  const std::uint64_t before = counter("uncached_file");
  for (int round = 0; round < 3; ++round) use(shared, kMiB);
  BOOST_TEST((pins.made == 3U && pins.held == 0U));
  BOOST_TEST(counter("uncached_file") - before == 3U);
  munmap(shared, kMiB);
}

BOOST_FIXTURE_TEST_CASE(what_replaces_a_file_mapping_is_soon_kept, CountingCache) {
  const Mapped memory{kMiB};
  BOOST_REQUIRE(map(kMiB, memory.data(), MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED));
  for (int round = 0; round < 3; ++round) use(memory.data(), kMiB);
  BOOST_REQUIRE(map(kMiB, memory.data(), MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED));
  usleep(100);
  for (int round = 0; round < 3; ++round) use(memory.data(), kMiB);
  BOOST_TEST((pins.made == 4U && pins.held == 1U));
}

BOOST_FIXTURE_TEST_CASE(a_buffer_across_several_mappings_is_kept, CountingCache) {
  const Mapped memory{4 * kMiB};
  madvise(memory.data() + kMiB, kMiB, MADV_DONTDUMP);
  for (int round = 0; round < 3; ++round) use(memory.data(), memory.size());
  madvise(memory.data() + 3 * kMiB, page_size(), MADV_DONTDUMP);
  for (int round = 0; round < 3; ++round) use(memory.data(), memory.size());
  BOOST_TEST(pins.made == 1U);
}

BOOST_FIXTURE_TEST_CASE(a_range_that_wraps_is_refused, CountingCache) {
  const Mapped memory{kMiB};
  use(memory.data(), kMiB);
  BOOST_TEST(use(memory.data() + 1, SIZE_MAX) == EINVAL);
  BOOST_TEST(use(memory.data() + 1, 0) == 0);
}

BOOST_AUTO_TEST_CASE(a_sliding_window_takes_few_registrations) {
  for (const bool touched : {true, false}) {
    for (const bool upward : {true, false}) {
      CountingCache test;
      const Mapped memory{64 * kMiB};
      if (touched) std::memset(memory.data(), 1, memory.size());
      slide(test, memory, upward);
      BOOST_TEST_MESSAGE(test.pins.made << " registrations of " << test.pins.bytes_made / kMiB
                                        << " MiB");
      BOOST_TEST(test.pins.made <= 64U);
      BOOST_TEST(test.pins.bytes_made <= 256 * kMiB);
      BOOST_TEST(test.pins.bytes_held <= 96 * kMiB);
    }
  }
}

BOOST_FIXTURE_TEST_CASE(a_growing_buffer_takes_few_registrations, CountingCache) {
  const Mapped memory{64 * kMiB};
  std::memset(memory.data(), 1, memory.size());
  for (std::size_t size = 4096; size <= memory.size(); size += 4096) use(memory.data(), size);
  BOOST_TEST(pins.made <= 20U);
  BOOST_TEST(pins.held == 1U);
}

BOOST_FIXTURE_TEST_CASE(widening_commits_little_untouched_memory, CountingCache) {
  const Mapped memory{256 * kMiB};
  std::memset(memory.data(), 1, 65 * kMiB);
  use(memory.data(), 64 * kMiB);
  use(memory.data(), 65 * kMiB);
  BOOST_TEST(pins.bytes_held <= 67 * kMiB);
}

BOOST_FIXTURE_TEST_CASE(widening_stops_at_discarded_pages, CountingCache) {
  const Mapped memory{8 * kMiB};
  use(memory.data(), kMiB);
  const Range discarded = Range::of(memory.data() + kMiB + 65536, kMiB);
  madvise(discarded.data(), discarded.size(), MADV_DONTNEED);
  pins.before_pin = [&](Range pages, Access) {
    BOOST_TEST(!pages.overlaps(discarded));
    return 0;
  };
  use(memory.data() + page_size(), kMiB);
  BOOST_TEST(pins.made == 2U);
}

BOOST_FIXTURE_TEST_CASE(a_release_spares_the_neighbours, CountingCache) {
  constexpr std::size_t kBlock = 100000;
  const Mapped memory{kMiB};
  const auto use_all = [&] {
    for (std::size_t block = 0; block < 3; ++block) use(memory.data() + block * kBlock, kBlock);
  };
  use_all();
  const Cache::Acquired in_use = cache.acquire(memory.data(), kBlock, 1);
  const Range inside_middle = Range::of(memory.data() + kBlock * 3 / 2, 1).whole_pages();
  madvise(inside_middle.data(), inside_middle.size(), MADV_DONTNEED);
  use_all();
  BOOST_TEST(pins.made == 4U);
  Cache::release(in_use.record);
}

BOOST_FIXTURE_TEST_CASE(a_held_region_outlives_its_release, CountingCache) {
  const Mapped memory{kMiB};
  const Cache::Acquired held = cache.acquire(memory.data(), kMiB, 1);
  madvise(memory.data(), kMiB, MADV_DONTNEED);
  use(memory.data(), kMiB);
  BOOST_TEST(pins.held == 2U);
  Cache::release(held.record);
  BOOST_TEST(pins.held == 1U);
}

BOOST_FIXTURE_TEST_CASE(a_release_during_the_pin_is_not_kept, CountingCache) {
  const Mapped memory{kMiB};
  pins.before_pin = [&](Range, Access) {
    return madvise(memory.data(), page_size(), MADV_DONTNEED);
  };
  use(memory.data(), kMiB);
  BOOST_TEST((pins.made == 1U && pins.held == 0U));
}

BOOST_AUTO_TEST_CASE(watching_can_be_kept_to_owned_memory) {
  const Setting setting{"watch", "owned"};
  CountingCache test;
  const Mapped mapped{kMiB};
  void* owned = pool::allocate(kMiB, 1);
  for (int round = 0; round < 3; ++round) {
    test.use(mapped.data(), kMiB);
    test.use(owned, kMiB);
  }
  BOOST_TEST(test.pins.made == 4U);
  BOOST_TEST(pool::deallocate(owned));
}

BOOST_AUTO_TEST_CASE(with_no_watcher_only_trusted_memory_is_kept) {
  const Setting setting{"watch", "none"};
  CountingCache test;
  void* owned = pool::allocate(kMiB, 1);
  for (int round = 0; round < 3; ++round) test.use(owned, kMiB);
  BOOST_TEST(test.pins.made == 3U);

  const Setting trust{"trust_owned", "1"};
  for (int round = 0; round < 3; ++round) test.use(owned, kMiB);
  BOOST_TEST(test.pins.made == 4U);
  owned_space::discard(Range::of(owned, kMiB));
  test.use(owned, kMiB);
  BOOST_TEST(test.pins.made == 5U);
  BOOST_TEST(pool::deallocate(owned));
}

}  // namespace vgsafe::test
