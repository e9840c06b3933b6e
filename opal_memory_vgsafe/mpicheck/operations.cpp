#include "mpicheck/operations.h"

#include <valgrind/helgrind.h>

#include <cfloat>
#include <climits>
#include <cstring>

#include "mpicheck/memory_state.h"
#include "valgrind/heap_blocks.h"

namespace vgsafe::mpicheck {
namespace {

constexpr std::size_t kShadowAlignment = 64;
constexpr std::size_t kMostKeptShadowBytes = std::size_t{256} << 20;
constexpr std::size_t kMostShadowGaps = std::size_t{64} << 20;
constexpr std::size_t kMostRangesProbedForFree = 8;
// The x87 format leaves the rest of a long double unwritten.
constexpr std::size_t kLongDoubleBytes = LDBL_MANT_DIG == 64 ? 10 : sizeof(long double);

// Calls `visit(user's range, its address in the shadow)`.
template <typename Visit>
void visit_shadow(const Shadow& shadow, const Bytes& bytes, std::size_t from, std::size_t to,
                  Visit visit) {
  bytes.visit(from, to, [&](Range range, std::size_t position) {
    visit(range, shadow.start + (shadow.packed ? position : range.begin - bytes.hull.begin));
  });
}

template <typename Visit>
void visit_shadow(const Operation& operation, std::size_t from, std::size_t to, Visit visit) {
  visit_shadow(operation.shadow, operation.footprint.target, from, to, visit);
}

// Whether the state of the target before the operation can matter after it.
bool keeps_definedness(const Operation& operation) {
  return operation.footprint.sent_from_target || operation.transfer->counted;
}

void end_excuse(Operation& operation) {
  if (operation.excused.end == 0) return;
  const Range range = std::exchange(operation.excused, {});
  VALGRIND_ENABLE_ADDR_ERROR_REPORTING_IN_RANGE(range.begin, range.size());
}

// Takes the definedness and its origin along.
void simulated_copy(Address to, Address from, std::size_t size) {
  std::memcpy(reinterpret_cast<void*>(to), reinterpret_cast<void*>(from), size);
}

}  // namespace

Operations::Operations(const Host& host, Reports& reports)
    : host_{host}, reports_{reports}, memcheck_{valgrind::tool() == valgrind::Tool::memcheck} {}

Operation& Operations::take(const Transfer& transfer) {
  Operation& operation = operations_.take();
  operation.transfer = &transfer;
  operation.shadow.start = 0;
  operation.target = Target::unchecked;
  operation.watches_sent = false;
  operation.cancel_asked = false;
  operation.handle = nullptr;
  operation.partition_size = 0;
  return operation;
}

void Operations::give_back(Operation& operation) {
  end_excuse(operation);
  reports_.release(operation.started);
  reports_.release(operation.made);
  if (shadow_bytes_ > kMostKeptShadowBytes) {
    shadow_bytes_ -= operation.shadow.capacity;
    operation.shadow = {};
  }
  operations_.give_back(operation);
}

[[gnu::noinline]] Operation* Operations::pending_receive_at(Address byte) {
  if (Operation* below = receive_ending_at_.find(byte + 1)) return below;
  for (Operation& pending : receives_) {
    const Bytes& target = pending.footprint.target;
    if (!pending.target_forbidden || !target.hull.contains(byte)) continue;
    for (const Range& range : target.ranges) {
      if (range.contains(byte)) return &pending;
    }
  }
  return nullptr;
}

[[gnu::noinline]] Operation* Operations::unforbidden_receive_within(const Bytes& bytes,
                                                                    Address& shared) {
  for (Operation& pending : receives_) {
    const Bytes& target = pending.footprint.target;
    if (!target.hull.overlaps(bytes.hull)) continue;
    for (const Range& range : bytes.ranges) {
      for (const Range& other : target.ranges) {
        shared = range.intersect(other).begin;
        if (shared != 0) return &pending;
      }
    }
  }
  return nullptr;
}

Address Operations::first_undefined(const Footprint& footprint, Range range) const {
  if (!footprint.may_hold_long_double) return vgsafe_probe(range, Need::defined);
  if (const Address bad = vgsafe_probe(range, Need::addressable)) return bad;
  for (Range part : undefined_parts(range)) {
    if (part.begin % alignof(long double) == kLongDoubleBytes) {
      part.begin = align_up(part.begin, alignof(long double));
    }
    if (!part.empty()) return part.begin;
  }
  return 0;
}

void Operations::check_sent(Call& call, Operation& operation, std::size_t from, std::size_t to) {
  if (!memcheck_ || reports_.is_paused()) return;
  const Footprint& footprint = operation.footprint;
  Address undefined = 0;
  Address forbidden = 0;
  footprint.sent.visit(from, to, [&](Range range, std::size_t /*position*/) {
    if (forbidden != 0) return;
    const Address bad = undefined == 0 ? first_undefined(footprint, range) : range.begin;
    if (bad == 0) return;
    forbidden = vgsafe_probe({bad, range.end}, Need::addressable);
    if (undefined == 0) undefined = bad;
  });
  operation.watches_sent = forbidden == 0 && !footprint.sent_from_target;
  if (forbidden == 0) {
    if (undefined != 0) reports_.report(call, Check::send_uninit, undefined);
  } else if (Operation* receive = pending_receive_at(forbidden)) {
    // The check of the target says so.
    if (footprint.sent_from_target) return;
    reports_.report(call, Check::recv_access, receive->started, forbidden);
    // Once is enough: not again for each word that the library reads of it.
    operation.excused = footprint.sent.hull.intersect(receive->footprint.target.hull);
    VALGRIND_DISABLE_ADDR_ERROR_REPORTING_IN_RANGE(operation.excused.begin,
                                                   operation.excused.size());
  } else if (!footprint.sent_from_target || footprint.target.size == 0) {
    reports_.report(call, Check::send_count, forbidden);
  }
}

void Operations::check_target(Call& call, Operation& operation) {
  const Bytes& target = operation.footprint.target;
  Address bad = 0;
  for (auto range = target.ranges.begin(); range != target.ranges.end() && bad == 0; ++range) {
    bad = vgsafe_probe(*range, Need::addressable);
  }
  Operation* other = nullptr;
  if (bad != 0) {
    other = pending_receive_at(bad);
    if (other == nullptr) return reports_.report(call, Check::recv_count, bad);
  } else if (!reports_.is_chosen(Check::recv_access)) {
    other = unforbidden_receive_within(target, bad);
  }
  operation.target = other == nullptr ? Target::sound : Target::overlapping;
  if (other != nullptr) reports_.report(call, Check::recv_overlap, other->started, bad);
}

void Operations::check(Call& call, Operation& operation, bool may_be_refused) {
  operation.target = Target::unchecked;
  operation.watches_sent = false;
  if (!memcheck_ || reports_.is_paused()) return;
  const Footprint& footprint = operation.footprint;
  if (footprint.sent.size != 0 && operation.partition_size == 0) {
    check_sent(call, operation, 0, kEverything);
  }
  if (footprint.target.size != 0) check_target(call, operation);
  if (call.steps != nullptr && may_be_refused && will_be_refused(call, *operation.transfer)) {
    reports_.withdraw(call);
  }
}

bool Operations::shadows_source(const Operation& operation) const {
  const Transfer& transfer = *operation.transfer;
  const Footprint& footprint = operation.footprint;
  const bool also_written =
      footprint.sent_from_target ||
      (footprint.target.size != 0 && transfer.source.address == transfer.target.address);
  return valgrind::tool() == valgrind::Tool::helgrind && host_.calls_are_concurrent() &&
         footprint.sent.size != 0 && !also_written && transfer.compare == kAbsent &&
         operation.partition_size == 0;
}

void Operations::redirect(Call& call, Operation& operation) {
  const Transfer& transfer = *operation.transfer;
  const Buffer& buffer = memcheck_ ? transfer.target : transfer.source;
  const Bytes& bytes = memcheck_ ? operation.footprint.target : operation.footprint.sent;
  if (memcheck_ && !reports_.is_chosen(Check::recv_access)) return;
  Shadow& shadow = operation.shadow;
  shadow.packed = transfer.packable && bytes.ranges.size() > 1 && bytes.size <= INT_MAX;
  const std::size_t size = shadow.packed ? bytes.size : bytes.hull.size();
  if (size > 2 * bytes.size + kMostShadowGaps) return;
  if (shadow.capacity < size + kShadowAlignment) {
    shadow_bytes_ -= shadow.capacity;
    shadow.storage.reset(new (std::nothrow) std::byte[size + kShadowAlignment]);
    shadow.capacity = shadow.storage ? size + kShadowAlignment : 0;
    shadow_bytes_ += shadow.capacity;
    if (!shadow.storage) return;
  }
  const Address storage = key_of(shadow.storage.get());
  shadow.start = storage + (bytes.hull.begin - storage) % kShadowAlignment;
  Word& address = call.arguments[buffer.address];
  if (shadow.packed) {
    address = shadow.start;
    call.arguments[buffer.count] = bytes.size;
    call.set(buffer.type, MPI_BYTE);
  } else {
    address += shadow.start - bytes.hull.begin;
  }
}

// The shadow starts as a copy, so that what no message reaches comes back as it was.
void Operations::fill_shadow(Operation& operation) {
  if (operation.shadow.start == 0) return;
  const Footprint& footprint = operation.footprint;
  const auto copy_in = [&] {
    visit_shadow(
        operation.shadow, memcheck_ ? footprint.target : footprint.sent, 0, kEverything,
        [](Range range, Address shadow) { simulated_copy(shadow, range.begin, range.size()); });
  };
  if (!memcheck_) return copy_in();
  if (operation.target == Target::sound) {
    if (keeps_definedness(operation)) return copy_in();
    visit_shadow(operation, 0, kEverything, [](Range range, Address shadow) {
      native::copy(shadow, range.begin, range.size());
    });
  } else if (footprint.sent_from_target) {
    const valgrind::Unreported already_reported;
    copy_in();
  }
}

void Operations::choose_anchor(Operation& operation) {
  const Address start = operation.footprint.target.hull.begin;
  if (start % alignof(std::max_align_t) == 0 && heap_block_size(start) != 0) {
    operation.anchor = Anchor::heap_block;
  } else if (receive_ending_at_.find(start) != nullptr || is_addressable(start - 1)) {
    operation.anchor = Anchor::byte_before;
  } else {
    operation.anchor = Anchor::none;
  }
}

bool Operations::target_exists(const Operation& operation) {
  const Range hull = operation.footprint.target.hull;
  if (!operation.target_forbidden) return is_addressable(hull.begin);
  if (is_addressable(hull.begin)) return false;  // It has been handed out again.
  if (operation.anchor == Anchor::heap_block) return heap_block_size(hull.begin) != 0;
  if (operation.anchor == Anchor::none) return is_mapped(hull);
  // A pending neighbour answers for both.
  return is_addressable(hull.begin - 1) || receive_ending_at_.find(hull.begin) != nullptr ||
         is_addressable(hull.end) || pending_receive_at(hull.begin - 1) != nullptr;
}

void Operations::begin(Call& call, Operation& operation) {
  operation.active = true;
  if (!memcheck_) return;
  const Footprint& footprint = operation.footprint;
  const bool receives = operation.target == Target::sound;
  operation.target_forbidden = receives && operation.shadow.start != 0;
  if (receives) receives_.push_back(operation);
  if (operation.target_forbidden) {
    choose_anchor(operation);
    receive_ending_at_.set(footprint.target.hull.end, operation);
    for (const Range& range : footprint.target.ranges) {
      VALGRIND_MAKE_MEM_NOACCESS(range.begin, range.size());
    }
  }
  if (operation.watches_sent) operation.checksum = native::checksum(footprint.sent.ranges);
  operation.started =
      reports_.note(call, operation.target_forbidden ? footprint.target.hull : Range{});
}

void Operations::verify_sent(Call& call, Operation& operation) {
  const Ranges ranges = operation.footprint.sent.ranges;
  const Range hull = operation.footprint.sent.hull;
  Address gone = hull.size() > page_size() && !is_addressable(hull.end - 1) ? hull.end - 1 : 0;
  for (const Range& range : ranges.first(std::min(ranges.size(), kMostRangesProbedForFree))) {
    if (!is_addressable(range.begin)) gone = range.begin;
  }
  if (gone != 0) {
    const bool received_into = pending_receive_at(gone) != nullptr;
    reports_.report(call, received_into ? Check::send_modified : Check::send_freed,
                    operation.started);
  } else if (native::checksum(ranges) != operation.checksum) {
    reports_.report(call, Check::send_modified, operation.started);
  }
}

void Operations::accept(Operation& operation, std::size_t from, std::size_t to) const {
  if (!memcheck_) return;
  operation.footprint.target.visit(from, to, [&](Range range, std::size_t /*position*/) {
    if (operation.target == Target::sound) {
      VALGRIND_MAKE_MEM_DEFINED(range.begin, range.size());
    } else {
      VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(range.begin, range.size());
    }
  });
}

void Operations::deliver(Operation& operation, std::size_t received) {
  if (operation.shadow.start == 0) return accept(operation, 0, received);
  if (!operation.target_forbidden) {
    if (operation.target == Target::overlapping) VALGRIND_DISABLE_ERROR_REPORTING;
    visit_shadow(operation, 0, received, [](Range range, Address shadow) {
      VALGRIND_MAKE_MEM_DEFINED(shadow, range.size());
      simulated_copy(range.begin, shadow, range.size());
    });
    if (operation.target == Target::overlapping) VALGRIND_ENABLE_ERROR_REPORTING;
    return;
  }
  visit_shadow(operation, 0, received, [](Range range, Address shadow) {
    native::copy(range.begin, shadow, range.size());
    VALGRIND_MAKE_MEM_DEFINED(range.begin, range.size());
  });
  visit_shadow(operation, received, kEverything, [&](Range range, Address shadow) {
    VALGRIND_MAKE_MEM_DEFINED(range.begin, range.size());
    if (keeps_definedness(operation)) simulated_copy(range.begin, shadow, range.size());
  });
}

void Operations::finish(Call* call, Operation& operation, std::size_t received) {
  const Footprint& footprint = operation.footprint;
  const bool was_pending = std::exchange(operation.active, false);
  operation.in_epoch.unlink();
  if (!memcheck_) {
    // Another thread may have moved the bytes, and the library orders that in ways that Helgrind
    // and DRD cannot see.
    if (!host_.calls_are_concurrent()) return;
    for (const Bytes* bytes : {&footprint.sent, &footprint.target}) {
      if (bytes == &footprint.sent && operation.shadow.start != 0) continue;
      for (const Range& range : bytes->ranges) VALGRIND_HG_CLEAN_MEMORY(range.begin, range.size());
    }
    return;
  }
  end_excuse(operation);
  if (was_pending && operation.watches_sent && call != nullptr) verify_sent(*call, operation);
  if (footprint.target.size == 0) return;
  if (!operation.in_receives.is_linked() || target_exists(operation)) {
    deliver(operation, std::min(received, footprint.filled));
  } else if (call != nullptr) {
    reports_.report(*call, Check::recv_freed, operation.started, footprint.target.hull.begin);
  }
  operation.in_receives.unlink();
  if (std::exchange(operation.target_forbidden, false)) {
    receive_ending_at_.erase(footprint.target.hull.end);
  }
}

std::size_t received_size(const Operation& operation, const MPI_Status& status, int error) {
  if (!operation.transfer->counted) return error == MPI_SUCCESS ? Operations::kEverything : 0;
  if (operation.footprint.filled == 0 || !has_delivered(error)) return 0;
  return operation.cancel_asked && status._cancelled != 0 ? 0 : status._ucount;
}

}  // namespace vgsafe::mpicheck
