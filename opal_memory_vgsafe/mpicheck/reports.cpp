#include "mpicheck/reports.h"

#include <valgrind/memcheck.h>

#include <utility>

#include "mpicheck/named_frames.h"

namespace vgsafe::mpicheck {

namespace {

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
  Step& step = defer(call, named_frames.record_note);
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

[[gnu::noinline]] Step& Reports::defer_report(Call& call, Check check, const Site* earlier) {
  const auto kind = static_cast<std::size_t>(check);
  const auto [entry, is_new] = variants_.try_emplace({check, call.site, earlier});
  if (is_new) entry->second = variants_used_[kind]++ % kVariants;
  Step& step = defer(call, named_frames.raise[kind]);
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

[[gnu::noinline]] void Reports::withdraw(Call& call) {
  for (; call.steps != nullptr; call.steps = call.steps->next) {
    release(call.steps->note);
    steps_.give_back(*call.steps);
  }
}

Step* Reports::advance(Call& call, Step* finished) {
  if (finished != nullptr) {
    if (finished->run == named_frames.record_note) {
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
  if (step->note != nullptr && step->run != named_frames.record_note) {
    step->borrows_address = VALGRIND_GET_VBITS(step->range.begin, &step->saved_bits, 1) == 1;
    if (step->borrows_address) VALGRIND_MAKE_MEM_NOACCESS(step->range.begin, 1);
  }
  return step;
}

}  // namespace vgsafe::mpicheck
