#include "cache/region_index.h"

#include <cstdlib>
#include <utility>

#include "os/message.h"

namespace vgsafe {
namespace {

using Key = std::uint64_t;

// Keys count in the smallest page of any system.
constexpr int kPageBits = 12;
constexpr int kDigitBits = 6;
constexpr unsigned kDigits = 1U << kDigitBits;
constexpr std::size_t kMostLevels = 8;

Key key_of(Range pages) noexcept { return (pages.end - 1) >> kPageBits; }
unsigned digit_of(Key key, int shift) noexcept { return (key >> shift) % kDigits; }
std::uint64_t bit_of(unsigned digit) noexcept { return std::uint64_t{1} << digit; }

// std::popcount is a library call on baseline x86-64.
unsigned count_bits(std::uint64_t bits) noexcept {
  bits -= (bits >> 1) & 0x5555555555555555;
  bits = (bits & 0x3333333333333333) + ((bits >> 2) & 0x3333333333333333);
  return static_cast<unsigned>((((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101) >>
                               56);
}

// A region with its size, which spares a search the cache miss of looking at the region.
struct Slot {
  static constexpr std::uint64_t kLarge = 0xfff;

  static Slot of(Region& region) noexcept {
    const std::uint64_t size = std::min<std::uint64_t>(region.pages().size() >> kPageBits, kLarge);
    return {reinterpret_cast<Address>(&region) / Region::kAlignment * (kLarge + 1) + size};
  }

  RegionIndex::Entry entry(Key key) const noexcept {
    auto* region = reinterpret_cast<Region*>(packed / (kLarge + 1) * Region::kAlignment);
    const std::uint64_t size = packed & kLarge;
    if (size == kLarge) return {region->pages(), region};
    return {{(key + 1 - size) << kPageBits, (key + 1) << kPageBits}, region};
  }

  std::uint64_t packed;
};

void* take_from(Slab& slab) noexcept {
  void* node = slab.take();
  if (node != nullptr) return node;
  say("out of memory for the index of registrations");
  std::abort();
}

}  // namespace

// Only the root is ever empty.
struct RegionIndex::Branch {
  std::uint64_t present;
  std::array<void*, kDigits> children;
};

// The slots that are present follow it, packed in order.
struct RegionIndex::Leaf {
  std::uint64_t present;

  Slot* slots() const noexcept { return reinterpret_cast<Slot*>(const_cast<Leaf*>(this + 1)); }
  Slot* slot(unsigned digit) const noexcept {
    return slots() + count_bits(present & (bit_of(digit) - 1));
  }
};

RegionIndex::RegionIndex() noexcept
    : branches_{sizeof(Branch), alignof(Branch)},
      leaves_{Slab{8 * sizeof(Slot)}, Slab{16 * sizeof(Slot)}, Slab{32 * sizeof(Slot)},
              Slab{sizeof(Leaf) + kDigits * sizeof(Slot)}} {}

RegionIndex::Entry RegionIndex::first_ending_after(Address address) const noexcept {
  Key key = address >> kPageBits;
  key = std::max(key, prefix_ << kDigitBits << top_shift_);
  if (size_ == 0 || key >> kDigitBits >> top_shift_ != prefix_) return {};

  // Down the key's own path, noting the last branch that also leads beyond it.
  const Branch* fork = nullptr;
  int fork_shift = 0;
  const void* node = root_;
  int shift = top_shift_;
  for (; shift > 0; shift -= kDigitBits) {
    const auto* branch = static_cast<const Branch*>(node);
    const std::uint64_t onward = branch->present >> digit_of(key, shift);
    if (onward > 1) fork = branch, fork_shift = shift;
    if ((onward & 1) == 0) break;
    node = branch->children[digit_of(key, shift)];
  }
  if (shift == 0) {
    const auto* leaf = static_cast<const Leaf*>(node);
    if (const std::uint64_t onward = leaf->present >> digit_of(key, 0); onward != 0) {
      return leaf->slot(digit_of(key, 0))->entry(key + std::countr_zero(onward));
    }
  }
  if (fork == nullptr) return {};

  key = (key >> fork_shift) + 1;
  key += std::countr_zero(fork->present >> digit_of(key, 0));
  node = fork->children[digit_of(key, 0)];
  for (shift = fork_shift - kDigitBits; shift > 0; shift -= kDigitBits) {
    const auto* branch = static_cast<const Branch*>(node);
    key = key * kDigits + std::countr_zero(branch->present);
    node = branch->children[digit_of(key, 0)];
  }
  const auto* leaf = static_cast<const Leaf*>(node);
  return leaf->slots()->entry(key * kDigits + std::countr_zero(leaf->present));
}

void RegionIndex::insert(Region& region) noexcept {
  const Key key = key_of(region.pages());
  if (root_ == nullptr) root_ = new_branch();
  if (size_ == 0) {
    top_shift_ = kDigitBits;
    prefix_ = key >> kDigitBits >> top_shift_;
  }
  for (; key >> kDigitBits >> top_shift_ != prefix_; top_shift_ += kDigitBits) {
    Branch* higher = new_branch();
    higher->present = bit_of(digit_of(prefix_, 0));
    higher->children[digit_of(prefix_, 0)] = std::exchange(root_, higher);
    prefix_ >>= kDigitBits;
  }

  Branch* branch = root_;
  for (int shift = top_shift_; shift > kDigitBits; shift -= kDigitBits) {
    const unsigned digit = digit_of(key, shift);
    if ((branch->present & bit_of(digit)) == 0) [[unlikely]] {
      branch->present |= bit_of(digit);
      branch->children[digit] = new_branch();
    }
    branch = static_cast<Branch*>(branch->children[digit]);
  }

  const unsigned digit = digit_of(key, kDigitBits);
  auto* leaf = static_cast<Leaf*>(branch->children[digit]);
  const unsigned count = (branch->present & bit_of(digit)) != 0 ? count_bits(leaf->present) : 0;
  branch->present |= bit_of(digit);
  branch->children[digit] = leaf = refit(leaf, count, count + 1);
  Slot* const slot = leaf->slot(digit_of(key, 0));
  std::copy_backward(slot, leaf->slots() + count, leaf->slots() + count + 1);
  *slot = Slot::of(region);
  leaf->present |= bit_of(digit_of(key, 0));
  ++size_;
}

void RegionIndex::erase(const Region& region) noexcept {
  const Key key = key_of(region.pages());
  std::array<Branch*, kMostLevels> path;
  std::size_t depth = 0;
  void* node = root_;
  for (int shift = top_shift_; shift > 0; shift -= kDigitBits) {
    path[depth] = static_cast<Branch*>(node);
    node = path[depth++]->children[digit_of(key, shift)];
  }

  auto* leaf = static_cast<Leaf*>(node);
  const unsigned count = count_bits(leaf->present);
  Slot* const slot = leaf->slot(digit_of(key, 0));
  std::copy(slot + 1, leaf->slots() + count, slot);
  leaf->present &= ~bit_of(digit_of(key, 0));
  path[depth - 1]->children[digit_of(key, kDigitBits)] = refit(leaf, count, count - 1);
  --size_;

  for (int shift = kDigitBits; count == 1; shift += kDigitBits) {
    Branch* branch = path[--depth];
    branch->present &= ~bit_of(digit_of(key, shift));
    if (branch->present != 0 || branch == root_) break;
    branches_.give_back(branch);
  }
}

RegionIndex::Branch* RegionIndex::new_branch() noexcept {
  auto* branch = static_cast<Branch*>(take_from(branches_));
  branch->present = 0;
  return branch;
}

// Moves a leaf to the size that its new count needs. With none, there is no leaf.
inline RegionIndex::Leaf* RegionIndex::refit(Leaf* leaf, unsigned count,
                                             unsigned new_count) noexcept {
  const auto slab_for = [this](unsigned slots) {
    return slots == 0 ? nullptr : &leaves_[std::bit_width(std::min(slots / 8, 7U))];
  };
  Slab* const from = slab_for(count);
  Slab* const to = slab_for(new_count);
  if (from == to) return leaf;

  Leaf* moved = nullptr;
  if (to != nullptr) {
    moved = static_cast<Leaf*>(take_from(*to));
    moved->present = from != nullptr ? leaf->present : 0;
    if (from != nullptr) std::copy_n(leaf->slots(), std::min(count, new_count), moved->slots());
  }
  if (from != nullptr) from->give_back(leaf);
  return moved;
}

}  // namespace vgsafe
