#define BOOST_TEST_MODULE pool
#define BOOST_TEST_DYN_LINK
#include "pool/pool.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <boost/test/unit_test.hpp>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <random>
#include <thread>
#include <vector>

#include "os/owned_space.h"
#include "os/release_log.h"
#include "pool/extent_pool.h"
#include "pool/node.h"

using namespace vgsafe;
using namespace std::chrono_literals;

namespace {

constexpr std::size_t kMiB = std::size_t{1} << 20;

// The cases count single pages.
const int kNoHugePages = prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);

std::size_t resident(const void* block, std::size_t size) {
  std::vector<unsigned char> pages(size / page_size());
  BOOST_REQUIRE(mincore(const_cast<void*>(block), size, pages.data()) == 0);
  return page_size() * std::ranges::count_if(pages, [](auto page) { return (page & 1) != 0; });
}

bool filled_with(const void* block, std::size_t size, char value) {
  const auto* bytes = static_cast<const char*>(block);
  return bytes[0] == value && std::memcmp(bytes, bytes + 1, size - 1) == 0;
}

template <typename Work>
bool succeeds_in_child(Work work) {
  const pid_t child = fork();
  if (child == 0) {
    signal(SIGSEGV, SIG_DFL);
    signal(SIGALRM, SIG_DFL);
    alarm(20);
    _exit(work() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

// A pool whose clock and NUMA node the test sets.
struct Pool {
  char* touched(std::size_t size) {
    void* block = extents.allocate(size, page_size(), conditions).data;
    BOOST_REQUIRE(block != nullptr);
    return static_cast<char*>(std::memset(block, 1, size));
  }
  void free(void* block) { BOOST_REQUIRE(extents.deallocate(block, conditions)); }
  std::size_t retained() { return extents.totals().retained; }

  pool::ExtentPool extents;
  pool::Conditions conditions{.idle_time = 10s, .budget = 1024 * kMiB};
};

struct Files {
  ~Files() { std::filesystem::remove_all(root); }
  void write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path{root + path}.parent_path());
    std::ofstream{root + path} << text;
  }

  std::string root = "node-" + std::to_string(getpid());
};

}  // namespace

BOOST_AUTO_TEST_CASE(blocks_are_owned_and_aligned) {
  for (std::size_t alignment = 1; alignment <= 1024 * kMiB; alignment *= 4) {
    for (const std::size_t size : {std::size_t{0}, std::size_t{1}, 3 * kMiB + 1}) {
      void* block = pool::allocate(size, alignment);
      BOOST_TEST(owned_space::contains(block));
      BOOST_TEST(reinterpret_cast<Address>(block) % std::max(alignment, page_size()) == 0);
      BOOST_TEST(pool::size_of(block) == align_up(std::max<std::size_t>(size, 1), page_size()));
      BOOST_TEST(pool::deallocate(block));
    }
  }
}

BOOST_AUTO_TEST_CASE(impossible_requests_fail_and_cost_nothing) {
  void* kept = pool::allocate(8 * kMiB, 1);
  std::memset(kept, 1, 8 * kMiB);
  BOOST_TEST(pool::deallocate(kept));
  errno = 0;
  for (const std::size_t size : {SIZE_MAX, SIZE_MAX / 2, SIZE_MAX / 4, SIZE_MAX / 16}) {
    BOOST_TEST(pool::allocate(size, 1) == nullptr);
    BOOST_TEST(pool::allocate(1, size / 2 + 1) == nullptr);
  }
  BOOST_TEST(errno == 0);
  BOOST_TEST(pool::allocate(8 * kMiB, 1) == kept);
  BOOST_TEST(!pool::resize(kept, SIZE_MAX));
}

BOOST_AUTO_TEST_CASE(a_second_free_or_a_stray_pointer_changes_nothing) {
  auto* block = static_cast<char*>(pool::allocate(kMiB, 1));
  BOOST_TEST(!pool::deallocate(block + page_size()));
  BOOST_TEST(!pool::deallocate(&block));
  BOOST_TEST(!pool::deallocate(nullptr));
  BOOST_TEST(pool::deallocate(block));
  BOOST_TEST(!pool::deallocate(block));
  BOOST_TEST(pool::allocate(kMiB, 1) != pool::allocate(kMiB, 1));
}

BOOST_FIXTURE_TEST_CASE(a_loop_settles_on_the_same_pages, Pool) {
  const auto round = [this] {
    std::vector<void*> addresses;
    for (const std::size_t size : {3, 17, 1, 9, 24, 5}) {
      char* send = touched(size * kMiB);
      char* receive = touched(size * kMiB / 2);
      addresses.insert(addresses.end(), {send, receive});
      free(send);
      free(receive);
    }
    return addresses;
  };
  for (int warm = 0; warm < 4; ++warm) round();
  const auto before = extents.totals();
  for (int again = 0; again < 10; ++again) round();
  BOOST_TEST(extents.totals().fresh_blocks == before.fresh_blocks);
  BOOST_TEST(extents.totals().released == before.released);
}

BOOST_FIXTURE_TEST_CASE(buffers_of_changing_sizes_settle_too, Pool) {
  std::mt19937 random{3};
  std::array<char*, 8> ring{};
  std::uint64_t released_while_warming = 0;
  for (std::size_t round = 0; round < 2000; ++round) {
    if (round == 1000) released_while_warming = extents.totals().released;
    char*& block = ring.at(round % ring.size());
    if (block != nullptr) free(block);
    block = touched(align_up(kMiB / 2 + random() % (3 * kMiB), page_size()));
  }
  BOOST_TEST(extents.totals().released - released_while_warming < 10 * kMiB);
}

BOOST_FIXTURE_TEST_CASE(retention_stays_within_the_budget, Pool) {
  conditions.budget = 8 * kMiB;
  std::vector<char*> blocks(8);
  for (char*& block : blocks) block = touched(4 * kMiB);
  char* oversized = touched(9 * kMiB);
  for (char* block : blocks) free(block);
  free(oversized);
  BOOST_TEST(resident(blocks[0], 41 * kMiB) == 8 * kMiB);
  BOOST_TEST(resident(blocks[6], 8 * kMiB) == 8 * kMiB);
}

BOOST_FIXTURE_TEST_CASE(retention_hardly_raises_the_peak, Pool) {
  const char* base = nullptr;
  // The small blocks keep each freed block from serving the next.
  for (std::size_t size = 32 * kMiB; size < 40 * kMiB; size += kMiB) {
    char* block = touched(size);
    if (base == nullptr) base = block;
    touched(page_size());
    const std::size_t span = owned_space::extent().end - reinterpret_cast<Address>(base);
    BOOST_TEST(resident(base, span) <= size + size / 8);
    free(block);
  }
}

BOOST_FIXTURE_TEST_CASE(sparsely_used_blocks_do_not_add_up, Pool) {
  for (std::size_t round = 0; round < 8; ++round) {
    void* block = extents.allocate((64 - round) * kMiB, page_size(), conditions).data;
    std::memset(static_cast<char*>(block) + (2 + 6 * round) * kMiB, 1, 4 * kMiB);
    const Range space = owned_space::extent();
    BOOST_TEST(resident(space.data(), space.size()) == 4 * kMiB);
    free(block);
  }
}

BOOST_FIXTURE_TEST_CASE(the_used_start_of_an_oversized_buffer_is_kept, Pool) {
  for (std::size_t round = 0; round < 8; ++round) {
    void* block = extents.allocate((64 - round / 2) * kMiB, page_size(), conditions).data;
    BOOST_TEST(resident(block, 4 * kMiB) == (round == 0 ? 0 : 4 * kMiB));
    free(std::memset(block, 1, 4 * kMiB));
  }
}

BOOST_FIXTURE_TEST_CASE(a_hot_block_does_not_keep_its_cold_neighbour, Pool) {
  char* cold = touched(8 * kMiB);
  char* hot = touched(kMiB);
  free(cold);
  ReleaseLog::Position position = ReleaseLog::instance().end();
  for (int second = 0; second < 12; ++second) {
    free(hot);
    conditions.now += 1s;
    BOOST_TEST(static_cast<void*>(touched(kMiB)) == hot);
    BOOST_TEST(resident(cold, 8 * kMiB) == (second < 9 ? 8 * kMiB : 0));
  }
  Range announced;
  ReleaseLog::instance().catch_up(position,
                                  [&](Release told) { announced = announced.hull(told.range); });
  BOOST_TEST((announced == Range::of(cold, 8 * kMiB)));
}

BOOST_AUTO_TEST_CASE(idle_memory_goes_back_by_the_clock) {
  setenv("OMPI_MCA_memory_vgsafe_pool_idle_ms", "200", 1);
  void* block = std::memset(pool::allocate(4 * kMiB, 1), 1, 4 * kMiB);
  BOOST_TEST(pool::deallocate(block));
  BOOST_TEST(resident(block, 4 * kMiB) == 4 * kMiB);
  std::this_thread::sleep_for(300ms);
  pool::release_idle();
  BOOST_TEST(resident(block, 4 * kMiB) == 0);
}

BOOST_AUTO_TEST_CASE(zeroing_keeps_used_pages_and_commits_no_others) {
  constexpr std::size_t kSize = 64 * kMiB;
  auto* block = static_cast<char*>(pool::allocate(kSize, 1));
  madvise(block, kSize, MADV_NOHUGEPAGE);
  std::memset(block + 1, 1, 4 * kMiB - 1);
  block[kSize - 1] = 1;
  BOOST_TEST(pool::deallocate(block));
  BOOST_TEST(pool::allocate_zeroed(kSize) == block);
  BOOST_TEST(resident(block, kSize) == 4 * kMiB);
  BOOST_TEST(filled_with(block, kSize, 0));
}

BOOST_FIXTURE_TEST_CASE(pages_are_reused_only_on_their_node, Pool) {
  conditions.spans_nodes = true;
  free(touched(4 * kMiB));
  BOOST_TEST(retained() == 0);
  void* local = touched(kMiB);
  free(local);
  conditions.node = 1;
  BOOST_TEST(extents.allocate(kMiB, page_size(), conditions).zeroed);
  conditions.node = 0;
  BOOST_TEST(static_cast<void*>(touched(kMiB)) == local);
}

BOOST_FIXTURE_TEST_CASE(an_array_is_placed_by_first_touch_unless_its_size_recurs, Pool) {
  conditions.spans_nodes = true;
  const auto gets_fresh_pages = [this](std::size_t size) {
    const auto block = extents.allocate(size, page_size(), conditions);
    free(block.data);
    return block.zeroed;
  };
  BOOST_TEST(gets_fresh_pages(64 * kMiB));
  BOOST_TEST(gets_fresh_pages(64 * kMiB));
  BOOST_TEST(!gets_fresh_pages(64 * kMiB));
  BOOST_TEST(gets_fresh_pages(48 * kMiB));
}

BOOST_FIXTURE_TEST_CASE(a_block_that_the_program_unmapped_is_mapped_again, Pool) {
  char* block = touched(kMiB);
  munmap(block + page_size(), page_size());
  owned_space::note_unmapped(Range::of(block + page_size(), page_size()));
  free(block);
  BOOST_TEST(static_cast<void*>(touched(kMiB)) == block);
}

BOOST_FIXTURE_TEST_CASE(locked_pages_are_released_too, Pool) {
  char* block = touched(page_size());
  BOOST_REQUIRE(mlock(block, page_size()) == 0);
  free(block);
  BOOST_TEST(extents.trim({}));
  BOOST_TEST(resident(block, page_size()) == 0);
}

BOOST_AUTO_TEST_CASE(a_child_can_use_addresses_that_verbs_kept_from_it) {
  void* freed = pool::allocate(kMiB, 1);
  void* live = pool::allocate(kMiB, 1);
  for (void* block : {freed, live}) madvise(block, kMiB, MADV_DONTFORK);
  BOOST_TEST(pool::deallocate(freed));
  BOOST_TEST(succeeds_in_child([&] {
    if (!pool::deallocate(live)) return false;
    for (int block = 0; block < 4; ++block) std::memset(pool::allocate(kMiB, 1), 1, kMiB);
    return true;
  }));
}

BOOST_AUTO_TEST_CASE(a_limit_on_address_space_is_used_to_the_end) {
  BOOST_TEST(succeeds_in_child([] {
    std::size_t mapped_pages = 0;
    std::ifstream{"/proc/self/statm"} >> mapped_pages;
    const rlim_t most = mapped_pages * page_size() + 256 * kMiB;
    const rlimit limit{most, most};
    setrlimit(RLIMIT_AS, &limit);
    std::array<void*, 300> blocks{};
    std::size_t count = 0;
    while ((blocks.at(count) = pool::allocate(kMiB, 1)) != nullptr) ++count;
    for (void* block : blocks) std::ignore = pool::deallocate(block);
    return count >= 250 && pool::allocate(250 * kMiB, 1) != nullptr;
  }));
}

BOOST_FIXTURE_TEST_CASE(random_use_never_overlaps_or_loses_pages, Pool) {
  std::mt19937 random{7};
  std::map<Address, std::size_t> live;
  std::size_t live_bytes = 0;
  std::size_t most_live = 0;
  conditions.budget = 16 * kMiB;
  const auto claim = [&](void* block, std::size_t size) {
    const auto at = live.insert_or_assign(reinterpret_cast<Address>(block), size).first;
    BOOST_REQUIRE(std::next(at) == live.end() || at->first + size <= std::next(at)->first);
    BOOST_REQUIRE(at == live.begin() || std::prev(at)->first + std::prev(at)->second <= at->first);
    static_cast<char*>(block)[0] = static_cast<char*>(block)[size - 1] = 1;
    most_live = std::max(most_live, live_bytes += size);
  };
  for (int step = 0; step < 100'000; ++step) {
    conditions.now += pool::Time{random() % 50};
    conditions.spans_nodes = step / 10'000 % 3 == 2;
    conditions.node = conditions.spans_nodes ? random() % 2 : 0;
    const std::size_t size = page_size() * (1 + random() % (1U << random() % 11));
    if (random() % 128 >= live.size()) {
      const std::size_t alignment = page_size() << (random() % 4 == 0 ? random() % 8 : 0);
      const auto [block, zeroed] = extents.allocate(size, alignment, conditions);
      BOOST_REQUIRE(reinterpret_cast<Address>(block) % alignment == 0);
      const auto* bytes = static_cast<char*>(block);
      BOOST_REQUIRE(!zeroed || (bytes[0] == 0 && bytes[size - 1] == 0));
      claim(block, size);
    } else {
      const auto at = std::next(live.begin(), static_cast<long>(random() % live.size()));
      auto* block = reinterpret_cast<char*>(at->first);
      BOOST_REQUIRE(block[0] == 1 && block[at->second - 1] == 1);
      if (random() % 4 != 0) {
        live_bytes -= at->second;
        live.erase(at);
        free(block);
      } else if (extents.resize(block, size, conditions)) {
        live_bytes -= at->second;
        claim(block, size);
      }
    }
    BOOST_REQUIRE(extents.totals().live == live_bytes && retained() <= conditions.budget);
  }
  for (const auto& block : live) free(reinterpret_cast<void*>(block.first));
  extents.trim({});
  const Range space = owned_space::extent();
  BOOST_TEST(space.size() <= 2 * most_live);
  BOOST_TEST(extents.allocate(space.size(), page_size(), conditions).data == space.data());
}

BOOST_AUTO_TEST_CASE(threads_and_forks_share_the_pool) {
  setenv("OMPI_MCA_memory_vgsafe_pool_retain", "1M", 1);
  std::ignore = pool::size_of(nullptr);
  std::atomic<int> faults{0};
  const auto churn = [&faults](char mark, int steps) {
    std::mt19937 random(mark);
    for (int step = 0; step < steps; ++step) {
      const std::size_t size = 1 + random() % (kMiB / 2);
      void* block = pool::allocate_zeroed(size);
      faults += filled_with(block, size, 0) ? 0 : 1;
      std::memset(block, mark, size);
      faults += filled_with(block, size, mark) && pool::deallocate(block) ? 0 : 1;
    }
    return faults == 0;
  };
  {
    std::vector<std::jthread> threads;
    for (const char mark : {'a', 'b', 'c', 'd'}) threads.emplace_back(churn, mark, 1500);
    for (int forks = 0; forks < 20; ++forks) {
      BOOST_TEST(succeeds_in_child([&] { return churn('e', 10); }));
    }
  }
  BOOST_TEST(faults == 0);
}

BOOST_FIXTURE_TEST_CASE(the_share_follows_limits_and_ranks, Files) {
  write("/proc/self/cgroup", "0::/slurm/job 7/step\n");
  write("/sys/fs/cgroup/slurm/job 7/step/memory.max", "max\n");
  write("/sys/fs/cgroup/slurm/job 7/memory.max", std::to_string(512 * kMiB) + "\n");
  BOOST_TEST(pool::memory_share(root.c_str()) == 512 * kMiB);
  write("/proc/self/cgroup", "5:cpu,cpuacct:/\n4:memory:/job\n0::/\n");
  write("/sys/fs/cgroup/memory/job/memory.limit_in_bytes", std::to_string(256 * kMiB) + "\n");
  BOOST_TEST(pool::memory_share(root.c_str()) == 256 * kMiB);
  setenv("SLURM_STEP_TASKS_PER_NODE", "4(x2),3", 1);
  BOOST_TEST(pool::memory_share(root.c_str()) == 64 * kMiB);
  setenv("OMPI_COMM_WORLD_LOCAL_SIZE", "8", 1);
  BOOST_TEST(pool::memory_share(root.c_str()) == 32 * kMiB);
  BOOST_TEST(succeeds_in_child([this] {
    const rlimit limit{16 * kMiB, 16 * kMiB};
    return setrlimit(RLIMIT_DATA, &limit) == 0 && pool::memory_share(root.c_str()) == 16 * kMiB;
  }));
}

BOOST_FIXTURE_TEST_CASE(binding_decides_whether_a_process_spans_nodes, Files) {
  const auto list_for_every_node = [this](const std::string& cpus) {
    for (int node = 0; node < 64; ++node) {
      write("/sys/devices/system/node/node" + std::to_string(node) + "/cpulist", cpus);
    }
  };
  write("/sys/devices/system/node/online", "0\n");
  BOOST_TEST(!pool::spans_numa_nodes(root.c_str()));
  write("/sys/devices/system/node/online", "0-1\n");
  list_for_every_node("0,1-1023\n");
  BOOST_TEST(!pool::spans_numa_nodes(root.c_str()));
  list_for_every_node("1000-1023\n");
  BOOST_TEST(pool::spans_numa_nodes(root.c_str()));
}
