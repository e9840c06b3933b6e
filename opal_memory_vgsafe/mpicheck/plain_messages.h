// A short way for the commonest call: a blocking message of a gapless datatype, from a line that
// has called before, with nothing wrong. Under Memcheck each load and store costs about as much as
// a native cache miss, so this does without the lock and the records of the long way.
#pragma once

#include <array>
#include <atomic>

#include "mpicheck/buffers.h"
#include "mpicheck/memory_state.h"

namespace vgsafe::mpicheck {

// What the long way has learnt. Each entry is one word, so it is read without the lock.
class PlainFacts {
 public:
  bool is_open() const { return open_.load(std::memory_order_relaxed); }
  void set_open(bool open) { open_.store(open, std::memory_order_relaxed); }

  bool is_users(Address code) const {
    return sites_[code % kSlots].load(std::memory_order_relaxed) == code;
  }
  void add_users(Address code) { sites_[code % kSlots].store(code, std::memory_order_relaxed); }

  // 0 if the datatype is not known to be gapless.
  std::uint64_t size_of(Address type) const {
    const std::uint64_t entry = types_[slot_of(type)].load(std::memory_order_relaxed);
    return entry >> kSizeBits == type ? entry & kMostSize : 0;
  }
  void set_size(Address type, std::uint64_t size) {
    types_[slot_of(type)].store(size <= kMostSize ? std::uint64_t{type} << kSizeBits | size : 0,
                                std::memory_order_relaxed);
  }

 private:
  static constexpr std::size_t kSlots = 1024;
  static constexpr unsigned kSizeBits = 16;
  static constexpr std::uint64_t kMostSize = (1 << kSizeBits) - 1;

  static std::size_t slot_of(Address type) { return type / 64 % kSlots; }

  std::atomic<bool> open_{false};
  std::array<std::atomic<Address>, kSlots> sites_{};
  std::array<std::atomic<std::uint64_t>, kSlots> types_{};
};

inline constinit PlainFacts plain_facts;

constexpr bool may_be_plain(const Transfer& transfer) {
  return transfer.timing == Timing::blocking && transfer.packable;
}

// False if the buffer has to go the long way.
[[gnu::always_inline]] inline bool is_plain(const Arguments& arguments, const Buffer& buffer,
                                            Need need, Range& range) {
  if (buffer.address == kAbsent) return true;
  if (buffer.peer != kAbsent && static_cast<int>(arguments[buffer.peer]) == MPI_PROC_NULL) {
    return true;
  }
  const auto count = static_cast<int>(arguments[buffer.count]);
  const std::uint64_t size = plain_facts.size_of(arguments[buffer.type]);
  if (count < 0 || size == 0) return false;
  range = {arguments[buffer.address], arguments[buffer.address] + count * size};
  return vgsafe_probe(range, need) == 0 && range.begin != 0;
}

[[gnu::always_inline]] inline void accept_plain(Range target, const MPI_Status* status, int error) {
  if (target.empty() || !has_delivered(error)) return;
  VALGRIND_MAKE_MEM_DEFINED(target.begin, std::min(target.size(), status->_ucount));
}

}  // namespace vgsafe::mpicheck
