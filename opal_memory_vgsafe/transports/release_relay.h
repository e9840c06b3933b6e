#pragma once

#include <mutex>
#include <optional>

#include "os/release_log.h"
#include "watch/watcher.h"

namespace vgsafe::transports {

// Passes the watcher's releases to a registration cache that another library keeps.
//
// Only threads that are inside MPI relay. Neither library unpins before its next lookup, and UCX
// before 1.17 is not safe against a report from a second thread.
class ReleaseRelay {
 public:
  ReleaseRelay() noexcept = default;
  ReleaseRelay(const ReleaseRelay&) = delete;
  ReleaseRelay& operator=(const ReleaseRelay&) = delete;

  bool is_current() const noexcept {
    return log_.stamp() == relayed_stamp_.load(std::memory_order_acquire);
  }
  void relay() noexcept {
    if (!is_current()) lock_and_relay();
  }
  // The next ensure_watched() starts it again.
  void stop_watching() noexcept;

 protected:
  ~ReleaseRelay() = default;

  // Makes the cache forget what overlaps `range`. Called with the lock held.
  virtual void released(Range range) noexcept = 0;

  // Starts the watcher, if this is the first use. Neither of these two waits for a relay.
  watch::Refusal ensure_watched(Range pages) noexcept;
  bool awaits_relay(Range pages) const noexcept;

  // Whether the log holds every release of watched pages so far.
  static bool confirm(Range pages) noexcept {
    return !watch::needs_confirming(pages) || watch::confirm(pages);
  }

  std::unique_lock<std::mutex> lock_and_relay() noexcept;
  ReleaseLog::Stamp stamp() const noexcept { return log_.stamp(); }
  ReleaseLog::Stamp relayed_stamp() const noexcept { return relayed_stamp_; }

 private:
  const ReleaseLog& log_ = ReleaseLog::instance();
  std::atomic<ReleaseLog::Stamp> relayed_stamp_{ReleaseLog::kNoStamp};
  std::atomic<std::uint64_t> relayed_count_{log_.end().count};
  std::mutex mutex_;

  std::atomic<bool> started_{false};
  std::mutex start_mutex_;
  std::optional<watch::Watching> watching_;
};

}  // namespace vgsafe::transports
