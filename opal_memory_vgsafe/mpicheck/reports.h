// Turns findings into Memcheck errors, and remembers the stacks that they will need.
#pragma once

#include <map>
#include <string>
#include <tuple>

#include "mpicheck/call.h"
#include "mpicheck/containers.h"
#include "mpicheck/sites.h"

namespace vgsafe::mpicheck {

// The stack of an earlier call, which Memcheck keeps as the description of some addresses.
struct Note {
  static constexpr unsigned long kNoBlock = ~0UL;

  Site* site = nullptr;
  const Signature* call = nullptr;
  const char* text = nullptr;
  // A pending receive buffer, or else `token`.
  Range range;
  unsigned long block = kNoBlock;
  unsigned users = 0;
  unsigned members = 0;
  bool on_buffer = false;
  char token = 0;
};

class Reports {
 public:
  explicit Reports(CheckSet checks) : checks_{checks} {}

  bool is_chosen(Check check) const { return (checks_ & only(check)) != 0; }
  bool is_on(Check check) const { return is_chosen(check) && !paused_; }
  bool is_paused() const { return paused_; }
  void pause(bool paused) { paused_ = paused; }

  // Remembers the running call. With a `buffer`, an access to it will name this call.
  Note* note(Call& call, Range buffer = {});
  void release(Note*& note) {
    if (note != nullptr && --note->users == 0) discard(*note);
    note = nullptr;
  }

  // Of a byte that is unaddressable or undefined, which Memcheck describes.
  void report(Call& call, Check check, Address bad);
  // With the stack of an earlier call. `within` lies in its buffer, if the note is on one.
  void report(Call& call, Check check, Note* earlier, Address within = 0);

  // Takes back the reports that the call has not made yet.
  void withdraw(Call& call);

  Step& defer(Call& call, void (*run)(Step&));
  // Retires the step that has run, if any, and readies the next.
  Step* advance(Call& call, Step* finished);

 private:
  void discard(Note& note);
  const char* text_for(const Signature& call, bool on_buffer);
  Step& defer_report(Call& call, Check check, const Site* earlier);

  CheckSet checks_;
  bool paused_ = false;
  unsigned live_notes_ = 0;
  Recycler<Note> notes_;
  Recycler<Step> steps_;
  std::deque<std::string> texts_;
  Table<std::string> text_by_call_;
  std::map<std::tuple<Check, const Site*, const Site*>, unsigned> variants_;
  std::array<unsigned, kCheckNames.size()> variants_used_{};
};

}  // namespace vgsafe::mpicheck
