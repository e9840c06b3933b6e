#define BOOST_TEST_MODULE transports
#include <rdma/fabric.h>
#include <rdma/fi_ext.h>
#include <sys/mman.h>
#include <ucm/api/ucm.h>
#include <uct/api/uct.h>
#include <unistd.h>

#include <boost/test/unit_test.hpp>
#include <map>
#include <random>
#include <thread>

#include "transports/buffer_guard.h"
#include "transports/fabric_abi.h"
#include "transports/ucx_abi.h"
#include "transports/ucx_thresholds.h"

namespace vgsafe::transports {
namespace {

#define SAME_OFFSET(ours, our_field, theirs, their_field) \
  static_assert(offsetof(ours, our_field) == offsetof(theirs, their_field))

static_assert(fabric::kMonitorClass == FI_CLASS_MEM_MONITOR);
static_assert(fabric::version(1, 14) == FI_VERSION(1, 14));
static_assert(sizeof(fabric::Monitor) == sizeof(fid_mem_monitor));
static_assert(sizeof(fabric::MonitorCalls) == sizeof(fi_ops_mem_monitor));
SAME_OFFSET(fabric::Object, calls, fid, ops);
SAME_OFFSET(fabric::ObjectCalls, close, fi_ops, close);
SAME_OFFSET(fabric::ObjectCalls, bind, fi_ops, bind);
SAME_OFFSET(fabric::Monitor, theirs, fid_mem_monitor, import_ops);
SAME_OFFSET(fabric::MonitorCalls, subscribe, fi_ops_mem_monitor, subscribe);
SAME_OFFSET(fabric::MonitorCalls, valid, fi_ops_mem_monitor, valid);
SAME_OFFSET(fabric::NotifyCalls, notify, fi_ops_mem_notify, notify);

static_assert(ucx::kUnmappedEvent == UCM_EVENT_VM_UNMAPPED);
static_assert(ucx::kPrintValues == UCS_CONFIG_PRINT_CONFIG);
static_assert(ucx::kRelocationHooks == UCM_MMAP_HOOK_RELOC);
static_assert(sizeof(ucx::Status) == sizeof(ucs_status_t));
SAME_OFFSET(ucx::MemoryOptions, events, ucm_global_config_t, enable_events);
SAME_OFFSET(ucx::MemoryOptions, malloc_hooks, ucm_global_config_t, enable_malloc_hooks);
SAME_OFFSET(ucx::MemoryOptions, malloc_reloc, ucm_global_config_t, enable_malloc_reloc);
static_assert(ucx::Component::kName == UCT_COMPONENT_ATTR_FIELD_NAME);
static_assert(ucx::Component::kDomainCount == UCT_COMPONENT_ATTR_FIELD_MD_RESOURCE_COUNT);
SAME_OFFSET(ucx::Component, name, uct_component_attr_t, name);
SAME_OFFSET(ucx::Component, domain_count, uct_component_attr_t, md_resource_count);

// A cache with no hooks. For each page it remembers which of the test's mappings it has pinned.
struct DeafCache {
  static inline std::map<Address, int> pinned;

  static void forget(void* start, std::size_t size) {
    const Range range = Range::of(start, size);
    pinned.erase(pinned.lower_bound(range.begin), pinned.lower_bound(range.end));
  }

  DeafCache() { pinned.clear(); }

  // The mapping that a transfer from this page would read.
  int use(const char* page, int mapping) {
    guard.prepare(Range::of(page, page_size()));
    const auto [entry, is_new] = pinned.emplace(reinterpret_cast<Address>(page), mapping);
    registrations += is_new ? 1 : 0;
    return entry->second;
  }

  BufferGuard guard{forget};
  int registrations = 0;
};

char* map(void* address, std::size_t pages, int flags) {
  return static_cast<char*>(
      mmap(address, pages * page_size(), PROT_READ | PROT_WRITE, MAP_ANONYMOUS | flags, -1, 0));
}

BOOST_FIXTURE_TEST_CASE(neighbours_are_registered_once, DeafCache) {
  const char* pages = map(nullptr, 300, MAP_PRIVATE);
  for (int use_count = 0; use_count < 900; ++use_count) {
    use(pages + (use_count * 7 % 300) * page_size(), 0);
  }
  BOOST_TEST(registrations == 300);
}

BOOST_FIXTURE_TEST_CASE(an_entry_from_before_the_watch_is_dropped, DeafCache) {
  const char* page = map(nullptr, 1, MAP_PRIVATE);
  pinned[reinterpret_cast<Address>(page)] = 1;
  BOOST_TEST(use(page, 2) == 2);
}

BOOST_FIXTURE_TEST_CASE(a_refusal_ends_soon_after_its_mapping, DeafCache) {
  char* const page = map(nullptr, 1, MAP_SHARED);
  BOOST_TEST((use(page, 1) == 1 && use(page, 2) == 2));
  map(page, 1, MAP_PRIVATE | MAP_FIXED);
  std::this_thread::sleep_for(std::chrono::milliseconds{250});
  BOOST_TEST((use(page, 3) == 3 && use(page, 3) == 3));
  BOOST_TEST(registrations == 3);
}

BOOST_FIXTURE_TEST_CASE(no_entry_is_stale_after_random_releases, DeafCache) {
  constexpr std::size_t kPages = 64;
  char* const pages = map(nullptr, kPages, MAP_PRIVATE);
  std::vector<int> mappings(kPages);
  std::mt19937 random{6};
  int stale = 0;
  int uses = 0;
  for (int step = 1; step <= 20000; ++step) {
    const std::size_t first = random() % kPages;
    char* const page = pages + first * page_size();
    if (random() % 8 != 0) {
      ++uses;
      stale += use(page, mappings[first]) != mappings[first] ? 1 : 0;
      continue;
    }
    const std::size_t count = 1 + random() % std::min<std::size_t>(4, kPages - first);
    const unsigned route = random() % 4;
    if (route == 0) madvise(page, count * page_size(), MADV_DONTNEED);
    if (route != 0) map(page, count, MAP_FIXED | (route == 1 ? MAP_SHARED : MAP_PRIVATE));
    std::fill_n(&mappings[first], count, step);
  }
  BOOST_TEST(stale == 0);
  BOOST_TEST(registrations < uses);
}

BOOST_FIXTURE_TEST_CASE(another_thread_takes_the_address, DeafCache) {
  char* const page = map(reinterpret_cast<void*>(Address{1} << 36), 1, MAP_PRIVATE);
  int stale = 0;
  for (int round = 1; round <= 2000; ++round) {
    use(page, round - 1);
    const std::jthread releaser{[page] { munmap(page, page_size()); }};
    while (map(page, 1, MAP_PRIVATE | MAP_FIXED_NOREPLACE) != page) sched_yield();
    stale += use(page, round) != round ? 1 : 0;
  }
  BOOST_TEST(stale == 0);
}

BOOST_FIXTURE_TEST_CASE(a_release_while_the_watcher_is_stopped_is_not_missed, DeafCache) {
  char* const page = map(nullptr, 1, MAP_PRIVATE);
  use(page, 1);
  guard.stop_watching();
  map(page, 1, MAP_PRIVATE | MAP_FIXED);
  BOOST_TEST(use(page, 2) == 2);
}

ucx::Thresholds thresholds_with(const std::string& settings) {
  return ucx::thresholds(settings + R"(
UCX_PROTOS=all
UCX_RNDV_THRESH=intra:auto,inter:auto
UCX_RNDV_SEND_NBR_THRESH=256K
UCX_RNDV_THRESH_FALLBACK=inf
UCX_ZCOPY_THRESH=auto
UCX_BCOPY_BW=auto
UCX_TM_THRESH=1K
UCX_PROTO_ENABLE=y
UCX_RCACHE_OVERHEAD=auto
)");
}

std::size_t smallest_with(const std::string& settings) {
  return thresholds_with(settings).smallest_registered;
}

BOOST_AUTO_TEST_CASE(nothing_is_copied_that_the_user_wants_registered) {
  BOOST_TEST(thresholds_with("").smallest_worth_proving == 8193U);
  BOOST_TEST(thresholds_with("UCX_ZCOPY_THRESH=2K").smallest_worth_proving == 2048U);
  BOOST_TEST(thresholds_with("UCX_RNDV_THRESH=intra:auto,inter:900").smallest_worth_proving ==
             900U);
  BOOST_TEST(thresholds_with("UCX_PROTOS=^*bcopy*").smallest_worth_proving == 0U);
}

BOOST_AUTO_TEST_CASE(the_smallest_registered_size_follows_the_settings) {
  BOOST_TEST(smallest_with("") == 131U);
  BOOST_TEST(smallest_with("UCX_PROTO_ENABLE=n") == 471U);
  BOOST_TEST(smallest_with("UCX_ZCOPY_THRESH=16") == 16U);
  BOOST_TEST(smallest_with("UCX_RNDV_SCHEME=auto") == 131U);
  BOOST_TEST(smallest_with("UCX_RNDV_SCHEME=get_zcopy") == 0U);
  BOOST_TEST(smallest_with("UCX_RNDV_SCHEME=get_zcopy\nUCX_RNDV_THRESH=16K") == 131U);
  BOOST_TEST(smallest_with("UCX_MPI_ZCOPY_THRESH=0") == 0U);
  BOOST_TEST(smallest_with("UCX_RNDV_THRESH=intra:auto,inter:40") == 40U);
  BOOST_TEST(smallest_with("UCX_RCACHE_OVERHEAD=0.01us") == 26U);
  BOOST_TEST(smallest_with("UCX_BCOPY_BW=1000.00MBps") == 26U);
  BOOST_TEST(smallest_with("UCX_ZCOPY_THRESH=8K\nUCX_RNDV_THRESH=inf\nUCX_TM_THRESH=inf") == 8192U);
}

BOOST_AUTO_TEST_CASE(every_size_is_guarded_under_unknown_settings) {
  BOOST_TEST(ucx::thresholds("").smallest_registered == 0U);
  BOOST_TEST(smallest_with("UCX_PROTOS=^*bcopy*") == 0U);
  BOOST_TEST(smallest_with("UCX_ZCOPY_THRESH=3 pages") == 0U);
}

}  // namespace
}  // namespace vgsafe::transports
