#include "mpicheck/reports.h"

#include <valgrind/memcheck.h>

#include <utility>

namespace vgsafe::mpicheck {

// Valgrind takes two errors for the same if their top four frames agree, as those of all leaks at
// MPI_Finalize would. So a report is made from one of many places, chosen by the lines involved.
constexpr unsigned kVariants = 64;

#define VGSAFE_RAISE(variant)                                            \
  case variant:                                                          \
    VALGRIND_DO_CLIENT_REQUEST_STMT(request, address, 1, variant, 0, 0); \
    asm volatile("" : : "i"(variant));                                   \
    break;
#define VGSAFE_TIMES_4(X, n) X((n)*4) X((n)*4 + 1) X((n)*4 + 2) X((n)*4 + 3)
#define VGSAFE_TIMES_16(X, n) \
  VGSAFE_TIMES_4(X, (n)*4)    \
  VGSAFE_TIMES_4(X, (n)*4 + 1) VGSAFE_TIMES_4(X, (n)*4 + 2) VGSAFE_TIMES_4(X, (n)*4 + 3)

// Valgrind has no request for an error in other words than its own, so the words are the name of
// the function that raises it.
#define VGSAFE_RAISER(identifier, name, words)                                    \
  VGSAFE_NAMED(void raise_##identifier(Step& step), "vgsafe[" name "]: " words) { \
    const Address address = step.range.begin;                                     \
    const unsigned request = Check::identifier == Check::send_uninit              \
                                 ? VG_USERREQ__CHECK_MEM_IS_DEFINED               \
                                 : VG_USERREQ__CHECK_MEM_IS_ADDRESSABLE;          \
    switch (step.variant) {                                                       \
      VGSAFE_TIMES_16(VGSAFE_RAISE, 0)                                            \
      VGSAFE_TIMES_16(VGSAFE_RAISE, 1)                                            \
      VGSAFE_TIMES_16(VGSAFE_RAISE, 2)                                            \
      VGSAFE_TIMES_16(VGSAFE_RAISE, 3)                                            \
    }                                                                             \
  }
VGSAFE_CHECKS(VGSAFE_RAISER)

VGSAFE_NAMED(void record_note(Step& step), "vgsafe: the earlier call") {
  step.variant =
      VALGRIND_CREATE_BLOCK(step.range.begin, step.range.end - step.range.begin, step.note->text);
}

namespace {

#define VGSAFE_RAISER_ADDRESS(identifier, name, words) raise_##identifier,
constexpr std::array kRaisers{VGSAFE_CHECKS(VGSAFE_RAISER_ADDRESS)};

// Memcheck searches all descriptions to add one. Past these numbers, the calls of a line share one.
constexpr unsigned kManyNotes = 256;
constexpr unsigned kManyNotesOfSite = 16;
constexpr unsigned kMostBuffersOfNote = 256;

void drop_block(Note& note) {
  if (note.block != Note::kNoBlock) VALGRIND_DISCARD(std::exchange(note.block, Note::kNoBlock));
}

}  // namespace

const char* Reports::text_for(const Signature& call, bool on_buffer) {
  const Address key = key_of(&call) + (on_buffer ? 1 : 0);
  if (const std::string* known = text_by_call_.find(key)) return known->c_str();
  const std::string name = call.name;
  std::string& text = texts_.emplace_back(
      on_buffer ? "receive buffer of a pending " + name +
                      " (vgsafe[recv-access]: it was used before its operation completed)"
                : "note on the " + name + " below,");
  text_by_call_.set(key, text);
  return text.c_str();
}

Note* Reports::note(Call& call, Range buffer) {
  if (checks_ == 0) return nullptr;
  Site& site = *call.site;
  const bool on_buffer = !buffer.empty();
  const bool crowded = live_notes_ >= kManyNotes && site.live_notes >= kManyNotesOfSite;
  Note* note = crowded ? site.shared_note : nullptr;
  if (note != nullptr && note->call == &call.signature && note->on_buffer == on_buffer &&
      (!on_buffer || note->members < kMostBuffersOfNote)) {
    ++note->members;
    ++note->users;
    if (!on_buffer || note->range.contains(buffer)) return note;
    note->range = note->range.hull(buffer);
  } else {
    note = &notes_.take();
    *note = {.site = &site,
             .call = &call.signature,
             .text = text_for(call.signature, on_buffer),
             .range = on_buffer ? buffer : Range::of(&note->token, 1),
             .users = 1,
             .members = 1,
             .on_buffer = on_buffer};
    ++live_notes_;
    ++site.live_notes;
    if (crowded) site.shared_note = note;
  }
  Step& step = defer(call, record_note);
  step.note = note;
  step.range = note->range;
  ++note->users;
  return note;
}

void Reports::discard(Note& note) {
  drop_block(note);
  --live_notes_;
  --note.site->live_notes;
  if (note.site->shared_note == &note) note.site->shared_note = nullptr;
  notes_.give_back(note);
}

Step& Reports::defer(Call& call, void (*run)(Step&)) {
  Step& step = steps_.take();
  step = {.run = run};
  (call.steps == nullptr ? call.steps : call.last_step->next) = &step;
  call.last_step = &step;
  return step;
}

Step& Reports::defer_report(Call& call, Check check, const Site* earlier) {
  const auto kind = static_cast<std::size_t>(check);
  const auto [entry, is_new] = variants_.try_emplace({check, call.site, earlier});
  if (is_new) entry->second = variants_used_[kind]++ % kVariants;
  Step& step = defer(call, kRaisers[kind]);
  step.variant = entry->second;
  return step;
}

void Reports::report(Call& call, Check check, Address bad) {
  if (is_on(check)) defer_report(call, check, nullptr).range = {bad, bad + 1};
}

void Reports::report(Call& call, Check check, Note* earlier, Address within) {
  if (!is_on(check) || earlier == nullptr) return;
  const Address address = earlier->on_buffer && within != 0 ? within : earlier->range.begin;
  Step& step = defer_report(call, check, earlier->site);
  step.range = {address, address + 1};
  step.note = earlier;
  ++earlier->users;
}

void Reports::withdraw(Call& call) {
  for (; call.steps != nullptr; call.steps = call.steps->next) {
    release(call.steps->note);
    steps_.give_back(*call.steps);
  }
}

Step* Reports::advance(Call& call, Step* finished) {
  if (finished != nullptr) {
    if (finished->run == record_note) {
      drop_block(*finished->note);
      finished->note->block = finished->variant;
    } else if (finished->borrows_address) {
      VALGRIND_MAKE_MEM_DEFINED(finished->range.begin, 1);
      (void)VALGRIND_SET_VBITS(finished->range.begin, &finished->saved_bits, 1);
    }
    release(finished->note);
    steps_.give_back(*finished);
  }
  Step* step = call.steps;
  if (step == nullptr) return nullptr;
  call.steps = step->next;
  if (step->note != nullptr && step->run != record_note) {
    step->borrows_address = VALGRIND_GET_VBITS(step->range.begin, &step->saved_bits, 1) == 1;
    if (step->borrows_address) VALGRIND_MAKE_MEM_NOACCESS(step->range.begin, 1);
  }
  return step;
}

}  // namespace vgsafe::mpicheck
