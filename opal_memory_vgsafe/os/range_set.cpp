#include "os/range_set.h"

namespace vgsafe {

Range RangeSet::add(Range range) {
  if (range.empty()) return {};
  auto piece = begin_by_end_.lower_bound(range.begin);
  while (piece != begin_by_end_.end() && piece->second <= range.end) {
    range.begin = std::min(range.begin, piece->second);
    if (piece->first >= range.end) {
      piece->second = range.begin;
      return {range.begin, piece->first};
    }
    piece = begin_by_end_.erase(piece);
  }
  begin_by_end_.emplace_hint(piece, range.end, range.begin);
  return range;
}

void RangeSet::add_separately(Range range) {
  if (range.empty()) return;
  remove(range);
  begin_by_end_.emplace(range.end, range.begin);
}

void RangeSet::remove(Range range) {
  if (range.empty()) return;
  auto piece = begin_by_end_.upper_bound(range.begin);
  while (piece != begin_by_end_.end() && piece->second < range.end) {
    if (piece->second < range.begin) begin_by_end_.emplace_hint(piece, range.begin, piece->second);
    if (piece->first > range.end) {
      piece->second = range.end;
      return;
    }
    piece = begin_by_end_.erase(piece);
  }
}

Range RangeSet::piece_from(Address address) const noexcept {
  const auto piece = begin_by_end_.upper_bound(address);
  return piece == begin_by_end_.end() ? Range{} : Range{piece->second, piece->first};
}

Range RangeSet::piece_at(Address address) const noexcept {
  const Range piece = piece_from(address);
  return piece.contains(address) ? piece : Range{};
}

Range RangeSet::pieces_holding(Range range) const noexcept {
  Range held = piece_at(range.begin);
  while (!held.empty() && held.end < range.end) {
    const Range next = piece_at(held.end);
    held = next.empty() ? Range{} : held.hull(next);
  }
  return held;
}

}  // namespace vgsafe
