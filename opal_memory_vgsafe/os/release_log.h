#pragma once

#include <array>
#include <atomic>

#include "os/export.h"
#include "os/range.h"

namespace vgsafe {

struct Release {
  enum class Kind : Address {
    unmapped,   // The mapping is gone or replaced.
    discarded,  // The mapping stays. Its pages are gone, or will be at any moment.
    settled,    // No release: an earlier discard of this range has finished.
  };

  Range range;
  Kind kind;
};

// Where releases are announced to everything that keeps a pin. It has a fixed size: a reader that
// falls behind is told that everything was unmapped. Writers never wait and never allocate.
// A forked child finds it wiped, which is how the child knows not to trust its caches.
class VGSAFE_EXPORT ReleaseLog {
 public:
  // Equal stamps prove that no release was announced, or begun to be, between them.
  using Stamp = std::uint64_t;
  static constexpr Stamp kNoStamp = UINT64_MAX;

  struct Position {
    Stamp stamp = kNoStamp;
    std::uint64_t count = 0;
  };

  // Open one before learning of a release, so that nobody trusts a pin in between.
  class Writer {
   public:
    explicit Writer(ReleaseLog& log) noexcept : log_{log} { log_.stamp_.fetch_add(kWriter); }
    Writer(const Writer&) = delete;
    Writer& operator=(const Writer&) = delete;
    ~Writer() { log_.stamp_.fetch_add(kWritten - kWriter); }

    void append(Release release) noexcept { log_.append(release); }

   private:
    ReleaseLog& log_;
  };

  static ReleaseLog& instance() noexcept;

  void announce(Release release) noexcept { Writer{*this}.append(release); }
  Stamp stamp() const noexcept { return stamp_.load(); }
  // The end of the log, once the open writers have finished.
  Position end() const noexcept;

  // Visits the releases between two positions, in order.
  template <typename Visit>
  void read(Position from, Position to, Visit visit) const {
    for (std::uint64_t index = from.count; index != to.count; ++index) {
      const Slot& slot = slots_[index % slots_.size()];
      const Address tagged = slot.begin_and_kind.load(std::memory_order_acquire);
      const Address range_end = slot.end.load(std::memory_order_acquire);
      if (count_.load() - index - 1 >= slots_.size()) {
        visit(Release{Range::everything(), Release::Kind::unmapped});
        return;
      }
      visit(Release{{tagged & ~kKindMask, range_end}, Release::Kind{tagged & kKindMask}});
    }
  }

  // Visits what is new since `position`, and moves it on.
  template <typename Visit>
  void catch_up(Position& position, Visit visit) const {
    if (stamp() == position.stamp) return;
    const Position latest = end();
    read(position, latest, visit);
    position = latest;
  }

  void mark_process() noexcept { stamp_.fetch_or(kMarked); }
  // False again in a forked child.
  bool process_is_marked() const noexcept { return (stamp() & kMarked) != 0; }

 private:
  static constexpr Stamp kMarked = 1;
  static constexpr Stamp kWriter = 2;
  static constexpr Stamp kWritten = Stamp{1} << 16;
  static constexpr Stamp kWriters = kWritten - kWriter;
  static constexpr Address kKindMask = 3;

  struct Slot {
    std::atomic<Address> begin_and_kind;
    std::atomic<Address> end;
  };

  void append(Release release) noexcept;

  std::atomic<Stamp> stamp_;
  std::atomic<std::uint64_t> count_;
  std::array<Slot, 8192> slots_;
};

}  // namespace vgsafe
