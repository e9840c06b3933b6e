#include "mpicheck/sites.h"

#include <unwind.h>

#include "valgrind/heap_blocks.h"

namespace vgsafe::mpicheck {
namespace {

struct Frame {
  Address code = 0;
  Address stack_pointer = 0;
};

Address word_at(Address address) { return *reinterpret_cast<const Address*>(address); }

Frame caller_of(Frame callee) {
  struct Search {
    Frame callee;
    Frame caller{};
    bool passed = false;
  } search{callee};
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* argument) {
        auto& state = *static_cast<Search*>(argument);
        const Frame frame{_Unwind_GetIP(context), _Unwind_GetCFA(context)};
        if (state.passed) {
          state.caller = frame;
          return _URC_END_OF_STACK;
        }
        state.passed = frame.code == state.callee.code;
        return _URC_NO_REASON;
      },
      &search);
  return search.caller;
}

// Unwinding takes far longer than a message, but the frames of the bindings have fixed sizes.
[[gnu::noinline]] void measure(Site& site, Frame frame) {
  constexpr Address kHighestSlot = 2 * sizeof(Address);  // POWER saves it in the caller's frame
  const Frame caller = caller_of(frame);
  const valgrind::Unreported unwritten_slots;
  site.frame_size = -1;
  if (caller.code == 0) return;
  for (Address slot = caller.stack_pointer + kHighestSlot; slot >= frame.stack_pointer;
       slot -= sizeof(Address)) {
    if (word_at(slot) != caller.code) continue;
    site.frame_size = static_cast<std::ptrdiff_t>(caller.stack_pointer - frame.stack_pointer);
    site.return_slot = static_cast<std::ptrdiff_t>(slot - frame.stack_pointer);
    return;
  }
}

}  // namespace

[[gnu::noinline]] Site& Sites::add(Address code) {
  Site& site = all_.emplace_back();
  site.owner = valgrind::owner_of_code(reinterpret_cast<void*>(code));
  table_.set(code, site);
  return site;
}

void Sites::leave_bindings(Call& call) {
  Frame frame{call.return_address, call.stack_pointer};
  while (call.site->owner == valgrind::Owner::binding) {
    Site& binding = *call.site;
    if (binding.frame_size == 0) measure(binding, frame);
    if (binding.frame_size <= 0) return;
    frame = {word_at(frame.stack_pointer + binding.return_slot),
             frame.stack_pointer + binding.frame_size};
    call.site = &at(frame.code);
  }
}

}  // namespace vgsafe::mpicheck
