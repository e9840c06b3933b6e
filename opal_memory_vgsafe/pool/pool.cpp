#include "pool/pool.h"

#include <pthread.h>

#include <cstdlib>
#include <ctime>

#include "os/immortal.h"
#include "os/message.h"
#include "os/saved_errno.h"
#include "os/under_valgrind.h"
#include "pool/extent_pool.h"
#include "pool/node.h"
#include "pool/pages.h"

// Defined by every sanitizer that has an allocator.
extern "C" [[gnu::weak]] VGSAFE_EXPORT int __sanitizer_get_ownership(const volatile void*);

namespace vgsafe::pool {
namespace {

// Above any address space, and too small for sums of sizes and addresses to wrap.
constexpr std::size_t kLargestRequest = SIZE_MAX / 4;
constexpr std::size_t kSharePerBudget = 4;
// The tenant is asked for its unused memory each time the peak has risen by this much.
constexpr std::size_t kPeakStep = std::size_t{2} << 20;

constinit Parameter budget{{
    .name = "pool_retain",
    .help = "Most freed memory that a process keeps mapped and pinned for reuse; auto is a quarter "
            "of this rank's share of the node's memory",
    .kind = Parameter::Kind::bytes,
    .initial = Parameter::kWord,
    .word = "auto",
}};
constinit Parameter idle_milliseconds{{
    .name = "pool_idle_ms",
    .help = "Milliseconds after which freed memory that was not reused goes back to the system",
    .kind = Parameter::Kind::count,
    .initial = 10'000,
    .most = 1'000'000'000,
}};
constinit Parameter first_touch{{
    .name = "pool_first_touch",
    .help =
        "Whether a process that spans NUMA nodes reuses less memory, so that first touch places "
        "its arrays",
    .kind = Parameter::Kind::flag,
    .initial = 1,
}};

constinit std::atomic<const Tenant*> tenant{nullptr};

class Process {
 public:
  Process() noexcept {
    const SavedErrno saved;
    spans_nodes_ = spans_numa_nodes();
    // A bad value has been reported, and an allocator cannot do more than go on without it.
    for (Parameter* parameter : parameters()) std::ignore = parameter->set_from_environment();
    pthread_atfork([] { immortal<Process>().extents.before_fork(); },
                   [] { immortal<Process>().extents.after_fork(false); },
                   [] { immortal<Process>().extents.after_fork(true); });
  }

  Conditions conditions() noexcept {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    const bool spans_nodes = spans_nodes_ && first_touch.on();
    return {
        .now = Time{now.tv_sec * 1000 + now.tv_nsec / 1'000'000},
        .idle_time = Time{idle_milliseconds.value()},
        .budget = budget.value() == Parameter::kWord ? automatic_budget() : budget.value(),
        .spans_nodes = spans_nodes,
        .node = spans_nodes ? current_numa_node() : 0,
    };
  }

  void make_room(std::size_t size) noexcept {
    const Tenant* admitted = tenant.load(std::memory_order_acquire);
    if (admitted == nullptr || extents.live() + size <= extents.peak()) return;
    if (size + asked_past_peak_.fetch_add(size) < kPeakStep) return;
    asked_past_peak_ = 0;
    admitted->release_unused();
  }

  ExtentPool extents;

 private:
  std::size_t automatic_budget() noexcept {
    if (share_.load(std::memory_order_relaxed) == 0) {
      const SavedErrno saved;
      share_.store(std::max<std::size_t>(memory_share(), 1), std::memory_order_relaxed);
    }
    return share_.load(std::memory_order_relaxed) / kSharePerBudget;
  }

  bool spans_nodes_;
  std::atomic<std::size_t> share_{0};
  std::atomic<std::size_t> asked_past_peak_{0};
};

Process& process() noexcept { return immortal<Process>(); }

std::size_t whole_pages(std::size_t size) noexcept {
  return align_up(std::max<std::size_t>(size, 1), page_size());
}

ExtentPool::Block take(std::size_t size, std::size_t alignment) noexcept {
  if (size > kLargestRequest || alignment > kLargestRequest) return {};
  Process& self = process();
  self.make_room(size);
  return self.extents.allocate(whole_pages(size), std::max(alignment, page_size()),
                               self.conditions());
}

template <auto member>
std::uint64_t total() noexcept {
  return process().extents.totals().*member;
}

using Totals = ExtentPool::Totals;
constinit Counter live_bytes{"pool_live_bytes", "Owned memory that is in use", Counter::Kind::level,
                             total<&Totals::live>};
constinit Counter retained_bytes{"retained_bytes", "Freed memory that is kept for reuse",
                                 Counter::Kind::level, total<&Totals::retained>};
constinit Counter reused_blocks{"pool_reused_blocks", "Blocks served from retained memory",
                                Counter::Kind::total, total<&Totals::reused_blocks>};
constinit Counter fresh_blocks{"pool_fresh_blocks", "Blocks served from new pages",
                               Counter::Kind::total, total<&Totals::fresh_blocks>};
constinit Counter released_bytes{"pool_released_bytes", "Freed memory given back to the system",
                                 Counter::Kind::total, total<&Totals::released>};

}  // namespace

bool suits(std::size_t size) noexcept {
  static const bool checked = under_valgrind() || __sanitizer_get_ownership != nullptr;
  return size >= page_size() && !checked;
}

void* allocate(std::size_t size, std::size_t alignment) noexcept {
  return take(size, alignment).data;
}

void* allocate_zeroed(std::size_t size) noexcept {
  const ExtentPool::Block block = take(size, 1);
  if (block.data != nullptr && !block.zeroed) zero_pages(Range::of(block.data, whole_pages(size)));
  return block.data;
}

bool deallocate(void* block) noexcept {
  Process& self = process();
  return self.extents.deallocate(block, self.conditions());
}

void refuse(const char* call, const void* block) noexcept {
  say("%s(%p): that block is already free, or no block begins there", call, block);
  std::abort();
}

std::size_t size_of(const void* block) noexcept { return process().extents.size_of(block); }

bool resize(void* block, std::size_t size) noexcept {
  if (size > kLargestRequest) return false;
  Process& self = process();
  self.make_room(size - std::min(size, size_of(block)));
  return self.extents.resize(block, whole_pages(size), self.conditions());
}

void* move(void* block, std::size_t size) noexcept {
  if (size > kLargestRequest) return nullptr;
  return process().extents.move(block, whole_pages(size), process().conditions());
}

void* reserve(std::size_t size, std::size_t alignment) noexcept {
  if (size > kLargestRequest || alignment > kLargestRequest) return nullptr;
  return process().extents.reserve(whole_pages(size), std::max(alignment, page_size()));
}

void commit(std::size_t size) noexcept { process().extents.commit(size, process().conditions()); }

bool decommit(Range pages) noexcept { return process().extents.decommit(pages); }

void admit(const Tenant& new_tenant) noexcept {
  process();
  tenant.store(&new_tenant);
}

bool has_tenant() noexcept { return tenant.load() != nullptr; }

void release_idle() noexcept {
  process().extents.trim(process().conditions());
  if (const Tenant* admitted = tenant.load()) admitted->release_idle();
}

bool release_all() noexcept { return process().extents.trim(Conditions{}); }

std::span<Parameter* const> parameters() noexcept {
  static constexpr std::array all{&budget, &idle_milliseconds, &first_touch};
  return all;
}

std::span<Counter* const> counters() noexcept {
  static constexpr std::array all{&live_bytes, &retained_bytes, &reused_blocks, &fresh_blocks,
                                  &released_bytes};
  return all;
}

}  // namespace vgsafe::pool
