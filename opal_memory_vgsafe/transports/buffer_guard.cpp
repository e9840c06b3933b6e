#include "transports/buffer_guard.h"

#include "transports/accounts.h"

namespace vgsafe::transports {
namespace {

// Starting over only costs registrations.
constexpr std::size_t kMostPieces = 65536;
// Asking the kernel about a mapping takes as long as copying this much.
constexpr std::size_t kLargestHastyRefusal = 256 << 10;
constexpr std::chrono::milliseconds kRefusalLifetime{100};

}  // namespace

// The new stamp ends the hints of any earlier guard.
BufferGuard::BufferGuard(Forget forget) noexcept : forget_{forget} {
  ReleaseLog::instance().announce({{}, Release::Kind::settled});
}

void BufferGuard::prove(Range pages, Hint& hint) noexcept {
  if (pages.empty()) return;
  if (forget_if_just_refused(pages)) return;
  const ReleaseLog::Stamp before = stamp();
  const watch::Refusal refusal = ensure_watched(pages);
  const bool watched = refusal == watch::Refusal::none && confirm(pages);
  const Range room = watched ? watch::room_around(pages) : Range{};
  const auto lock = lock_and_relay();
  if (refusal == watch::Refusal::file_or_shared) remember_refusal(pages);
  if (!watched) return released(pages);

  // The caller holds on to its own pages, but another thread may have just unmapped the rest.
  const Range wanted = relayed_stamp() == before ? room : pages;
  Range piece = proven_.piece_at(pages.begin);
  if (!piece.contains(pages)) {
    if (proven_.piece_count() >= kMostPieces) proven_.clear();
    forget_unproven(wanted);
    piece = proven_.add(wanted);
  }
  hint = {piece, relayed_stamp(), !watch::needs_confirming(piece)};
}

bool BufferGuard::forget_if_just_refused(Range pages) noexcept {
  if (!any_refused_ || pages.size() > kLargestHastyRefusal) return false;
  const auto lock = lock_and_relay();
  if (!refused_.piece_at(pages.begin).contains(pages)) return false;
  if (Clock::now() >= refusals_expire_) {
    refused_.clear();
    any_refused_ = false;
    return false;
  }
  accounts::uncached.add();
  released(pages);
  return true;
}

void BufferGuard::remember_refusal(Range pages) noexcept {
  if (refused_.piece_count() >= kMostPieces) refused_.clear();
  if (refused_.piece_count() == 0) refusals_expire_ = Clock::now() + kRefusalLifetime;
  refused_.add(pages);
  any_refused_ = true;
}

void BufferGuard::forget_unproven(Range range) noexcept {
  while (!range.empty()) {
    const Range known = proven_.piece_from(range.begin).intersect(range);
    const Range gap{range.begin, known.empty() ? range.end : known.begin};
    if (!gap.empty()) forget_(gap.data(), gap.size());
    range.begin = known.empty() ? range.end : known.end;
  }
}

void BufferGuard::released(Range range) noexcept {
  forget_(range.data(), range.size());
  proven_.remove(range);
}

}  // namespace vgsafe::transports
