#include "os/settings.h"

#include <strings.h>

#include <cctype>
#include <charconv>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <optional>

#include "os/message.h"

namespace vgsafe {
namespace {

using Value = std::optional<std::uint64_t>;

constexpr std::string_view kUnits = "KMGTPE";
constexpr unsigned kBitsPerUnit = 10;

bool spells(std::string_view text, std::string_view word) noexcept {
  return text.size() == word.size() && strncasecmp(text.data(), word.data(), word.size()) == 0;
}

// Open MPI passes on the quotes and the line ending of a parameter file.
std::string_view trimmed(std::string_view text) noexcept {
  constexpr std::string_view kPadding = " \t\r\n\"'";
  const std::size_t first = text.find_first_not_of(kPadding);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kPadding) + 1 - first);
}

Value parse_flag(std::string_view text) noexcept {
  for (const char* word : {"1", "true", "t", "yes", "y", "on", "enabled"}) {
    if (spells(text, word)) return 1;
  }
  for (const char* word : {"0", "false", "f", "no", "n", "off", "disabled"}) {
    if (spells(text, word)) return 0;
  }
  return {};
}

Value parse_choice(std::string_view text, std::span<const char* const> choices) noexcept {
  for (std::size_t index = 0; index < choices.size(); ++index) {
    if (spells(text, choices[index])) return index;
  }
  return {};
}

Value parse_number(std::string_view text, bool bytes) noexcept {
  std::uint64_t number = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{}) return {};
  std::string_view suffix = trimmed(text.substr(static_cast<std::size_t>(rest - text.data())));
  if (suffix.empty() || (bytes && spells(suffix, "B"))) return number;

  const std::size_t unit = kUnits.find(static_cast<char>(std::toupper(suffix.front())));
  suffix.remove_prefix(1);
  const bool known = suffix.empty() || (bytes && (spells(suffix, "B") || spells(suffix, "iB")));
  if (unit == std::string_view::npos || !known) return {};
  const std::size_t shift = kBitsPerUnit * (unit + 1);
  if (number > (UINT64_MAX >> shift)) return {};
  return number << shift;
}

Value parse(std::string_view text, const Parameter::Spec& spec) noexcept {
  if (spec.kind == Parameter::Kind::flag) return parse_flag(text);
  if (spec.kind == Parameter::Kind::choice) return parse_choice(text, spec.choices);
  if (spec.word != nullptr && spells(text, spec.word)) return Parameter::kWord;
  const Value number = parse_number(text, spec.kind == Parameter::Kind::bytes);
  return number && spec.least <= *number && *number <= spec.most ? number : Value{};
}

}  // namespace

Parameter::Text Parameter::text() const noexcept { return text_of(value()); }

Parameter::Text Parameter::text_of(std::uint64_t value) const noexcept {
  Text text{};
  if (spec_.kind == Kind::choice || value == kWord) {
    std::snprintf(text.data(), text.size(), "%s",
                  value == kWord ? spec_.word : spec_.choices[value]);
    return text;
  }
  char unit = '\0';
  for (const char next : kUnits) {
    if (spec_.kind != Kind::bytes || value == 0 || value % (1U << kBitsPerUnit) != 0) break;
    value >>= kBitsPerUnit;
    unit = next;
  }
  std::snprintf(text.data(), text.size(), "%" PRIu64 "%c", value, unit);
  return text;
}

bool Parameter::set(std::string_view text) noexcept {
  const Value parsed = parse(trimmed(text), spec_);
  if (parsed) {
    value_.store(*parsed, std::memory_order_relaxed);
  } else {
    explain_refusal(text);
  }
  return parsed.has_value();
}

bool Parameter::set_from_environment() noexcept {
  std::array<char, 128> variable{};
  std::snprintf(variable.data(), variable.size(), "OMPI_MCA_memory_vgsafe_%s", spec_.name);
  const char* text = std::getenv(variable.data());
  return text == nullptr || set(text);
}

void Parameter::explain_refusal(std::string_view text) const noexcept {
  std::array<char, 256> range{};
  const auto append = [&range](const char* before, const char* word) {
    const std::size_t used = std::strlen(range.data());
    std::snprintf(range.data() + used, range.size() - used, "%s%s", before, word);
  };
  if (spec_.kind == Kind::flag) {
    append("", "0 or 1");
  } else if (spec_.kind == Kind::choice) {
    for (const char* choice : spec_.choices) append(range[0] == '\0' ? "one of " : ", ", choice);
  } else {
    append(spec_.kind == Kind::bytes ? "a whole size (such as 512M or 4g) from "
                                     : "a whole number from ",
           text_of(spec_.least).data());
    append(" to ", text_of(spec_.most).data());
    if (spec_.word != nullptr) append(", or ", spec_.word);
  }
  constexpr std::size_t kLongestEcho = 200;
  say("memory_vgsafe_%s is \"%.*s\", but must be %s", spec_.name,
      static_cast<int>(std::min(text.size(), kLongestEcho)), text.data(), range.data());
}

}  // namespace vgsafe
