#pragma once

#include <array>
#include <chrono>

#include "os/metadata_memory.h"
#include "os/range_set.h"
#include "transports/release_relay.h"

namespace vgsafe::transports {

// Protects a cache that does not say what it keeps, as UCX's does not. Every buffer must pass
// through prepare() on its way there.
class BufferGuard final : public ReleaseRelay {
 public:
  // Makes the cache forget what overlaps these bytes.
  using Forget = void (*)(void* start, std::size_t size);

  explicit BufferGuard(Forget forget) noexcept;

  // Afterwards the cache has no stale entry for `bytes`.
  [[gnu::always_inline]] void prepare(Range bytes) noexcept {
    if (bytes.empty()) return relay();
    Hint& hint = hint_for(bytes.begin);
    if (hint.pages.contains(bytes) && hint.stamp == stamp()) {
      if (hint.owned || (confirm(bytes.whole_pages()) && hint.stamp == stamp())) return;
    }
    prove(bytes.whole_pages(), hint);
  }

 private:
  using Clock = std::chrono::steady_clock;

  // Pages that were proven when the log had this stamp.
  struct Hint {
    Range pages;
    ReleaseLog::Stamp stamp = 0;
    bool owned = false;
  };

  static Hint& hint_for(Address address) noexcept {
    constexpr unsigned kBits = 7;
    constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    constinit thread_local std::array<Hint, 1U << kBits> hints{};
    return hints[(address >> 16) * kGoldenRatio >> (64 - kBits)];
  }

  void released(Range range) noexcept override;
  void prove(Range pages, Hint& hint) noexcept;
  bool forget_if_just_refused(Range pages) noexcept;
  void remember_refusal(Range pages) noexcept;
  void forget_unproven(Range range) noexcept;

  Forget forget_;
  MetadataMemory memory_;
  // Watched pages for which every entry was made after the watch began and after the last release.
  RangeSet proven_{memory_};
  // Recently found in file or shared mappings. An outdated answer only costs registrations.
  RangeSet refused_{memory_};
  std::atomic<bool> any_refused_{false};
  Clock::time_point refusals_expire_;
};

}  // namespace vgsafe::transports
