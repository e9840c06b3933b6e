#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <span>
#include <string_view>

#include "os/export.h"

namespace vgsafe {

// A setting that users give as the MCA parameter memory_vgsafe_NAME. Define it `constinit`.
// No member calls malloc.
class VGSAFE_EXPORT Parameter {
 public:
  enum class Kind { flag, count, bytes, choice };
  // The value of Spec::word.
  static constexpr std::uint64_t kWord = UINT64_MAX;
  using Text = std::array<char, 32>;

  struct Spec {
    const char* name;
    const char* help;
    Kind kind;
    std::uint64_t initial;
    std::uint64_t least = 0;
    std::uint64_t most = std::uint64_t{1} << 60;
    // Accepted in place of a number, such as "auto" or "unlimited".
    const char* word = nullptr;
    // For Kind::choice. The value is the index.
    std::span<const char* const> choices = {};
  };

  constexpr explicit Parameter(const Spec& spec) noexcept : spec_{spec}, value_{spec.initial} {}

  const Spec& spec() const noexcept { return spec_; }
  std::uint64_t value() const noexcept { return value_.load(std::memory_order_relaxed); }
  bool on() const noexcept { return value() != 0; }
  Text text() const noexcept;

  // A bad value changes nothing, and is reported with the parameter's name and range.
  [[nodiscard]] bool set(std::string_view text) noexcept;
  // Reads OMPI_MCA_memory_vgsafe_NAME, for code that runs without Open MPI or before it.
  [[nodiscard]] bool set_from_environment() noexcept;

 private:
  Text text_of(std::uint64_t value) const noexcept;
  void explain_refusal(std::string_view text) const noexcept;

  Spec spec_;
  std::atomic<std::uint64_t> value_;
};

}  // namespace vgsafe
