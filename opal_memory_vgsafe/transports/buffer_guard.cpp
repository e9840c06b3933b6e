#include "transports/buffer_guard.h"

#include <array>

namespace vgsafe::transports {
namespace {

// Starting over only costs registrations.
constexpr std::size_t kMostPieces = 65536;
constexpr unsigned kHintBits = 7;

}  // namespace

// Pages that were proven when the log had this stamp.
struct BufferGuard::Hint {
  Range pages;
  ReleaseLog::Stamp stamp = 0;
  bool owned = false;
};

// The new stamp ends the hints of any earlier guard.
BufferGuard::BufferGuard(Forget forget) noexcept : forget_{forget} {
  ReleaseLog::instance().announce({{}, Release::Kind::settled});
}

void BufferGuard::prepare(Range bytes) noexcept {
  constinit thread_local std::array<Hint, 1U << kHintBits> hints{};
  constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  Hint& hint = hints[(bytes.begin >> 16) * kGoldenRatio >> (64 - kHintBits)];
  if (bytes.empty()) return relay();
  if (hint.pages.contains(bytes) && hint.stamp == stamp()) {
    if (hint.owned || (confirm(bytes.whole_pages()) && hint.stamp == stamp())) return;
  }
  prove(bytes.whole_pages(), hint);
}

void BufferGuard::prove(Range pages, Hint& hint) noexcept {
  if (pages.empty()) return;
  const ReleaseLog::Stamp before = stamp();
  const watch::Coverage coverage = cover(pages);
  const bool watched = coverage.refusal == watch::Refusal::none && confirm(pages);
  const auto lock = lock_and_relay();
  if (!watched) return released(pages);

  // The caller holds on to its own pages, but another thread may have just unmapped the rest.
  const Range wanted = relayed_stamp() == before ? coverage.room : pages;
  Range piece = proven_.piece_at(pages.begin);
  if (!piece.contains(pages)) {
    if (proven_.piece_count() >= kMostPieces) proven_.clear();
    forget_unproven(wanted);
    piece = proven_.add(wanted);
  }
  hint = {piece, relayed_stamp(), !watch::needs_confirming(piece)};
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
