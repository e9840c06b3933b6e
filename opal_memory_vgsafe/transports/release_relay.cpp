#include "transports/release_relay.h"

#include "transports/accounts.h"

namespace vgsafe::transports {
namespace {

// Both libraries round a range's end upward, which must not overflow.
constexpr Range kUserSpace{0, UINTPTR_MAX - (UINTPTR_MAX >> 4)};

}  // namespace

void ReleaseRelay::stop_watching() noexcept {
  const std::lock_guard lock{start_mutex_};
  started_ = false;
  watching_.reset();
}

watch::Refusal ReleaseRelay::ensure_watched(Range pages) noexcept {
  if (!started_) {
    const std::lock_guard lock{start_mutex_};
    if (!watching_) watching_.emplace();
    accounts::note_watcher(watch::why_off() == watch::Refusal::none);
    started_ = true;
  }
  const watch::Refusal refusal = watch::ensure_watched(pages).refusal;
  if (refusal != watch::Refusal::none) accounts::uncached.add();
  return refusal;
}

bool ReleaseRelay::awaits_relay(Range pages) const noexcept {
  if (!log_.process_is_marked()) return true;
  if (log_.stamp() == relayed_stamp_) return false;
  const ReleaseLog::Position relayed{.count = relayed_count_};
  bool found = false;
  log_.read(relayed, log_.end(), [&](Release release) {
    found |= release.kind != Release::Kind::settled && release.range.overlaps(pages);
  });
  return found;
}

std::unique_lock<std::mutex> ReleaseRelay::lock_and_relay() noexcept {
  std::unique_lock lock{mutex_};
  ReleaseLog::Position position{relayed_stamp_, relayed_count_};
  log_.catch_up(position, [this](Release release) {
    if (release.kind == Release::Kind::settled) return;
    released(release.range.intersect(kUserSpace));
    accounts::releases.add();
  });
  if (position.stamp != relayed_stamp_) {
    relayed_count_ = position.count;
    relayed_stamp_ = position.stamp;
  }
  return lock;
}

}  // namespace vgsafe::transports
