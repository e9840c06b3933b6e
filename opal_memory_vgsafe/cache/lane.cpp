#include "cache/lane.h"

namespace vgsafe {

constinit std::array<Lane, 1 << Lane::kLaneBits> Lane::lanes_{};
constinit std::atomic<std::uint64_t> Lane::claimed_{0};
constinit std::atomic<std::uint64_t> Lane::hits_without_lane_{0};

Lane* Lane::find_or_claim(Address thread) noexcept {
  constexpr std::size_t kChoices = 4;
  for (std::size_t step = 0; step < kChoices; ++step) {
    const std::size_t index = (index_of(thread) + step) % lanes_.size();
    Address owner = lanes_[index].owner_.load(std::memory_order_relaxed);
    if (owner == 0 && lanes_[index].owner_.compare_exchange_strong(owner, thread)) {
      claimed_ |= std::uint64_t{1} << index;
      return &lanes_[index];
    }
    if (owner == thread) return &lanes_[index];
  }
  return nullptr;
}

std::uint64_t Lane::hits() noexcept {
  std::uint64_t sum = hits_without_lane_;
  for_each([&sum](const Lane& lane) {
    for (const Slot& slot : lane.slots_) sum += slot.hits.load(std::memory_order_relaxed);
  });
  return sum;
}

}  // namespace vgsafe
