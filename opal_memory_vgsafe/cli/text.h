// Small operations on text.
#pragma once

#include <charconv>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace vgsafe::cli {

using Words = std::vector<std::string>;

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

inline bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> heads) {
  for (const std::string_view head : heads) {
    if (text.starts_with(head)) return true;
  }
  return false;
}

inline bool is_any(std::string_view text, std::initializer_list<std::string_view> words) {
  for (const std::string_view word : words) {
    if (text == word) return true;
  }
  return false;
}

inline std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

// The whole of `text` as a number.
template <typename Number = std::uint64_t>
std::optional<Number> to_number(std::string_view text, int base = 10) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

// Valid UTF-8 without control characters, so that it is safe in a terminal, XML and JSON.
std::string printable(std::string_view text);

// Keeps letters, digits and "-._~/".
std::string percent_encode(std::string_view text);
std::string percent_decode(std::string_view text);

// A digest that is the same in every release and on every machine.
std::string stable_hash(std::string_view text);

inline std::string capitalised(std::string text) {
  if (!text.empty() && text[0] >= 'a' && text[0] <= 'z') text[0] -= 'a' - 'A';
  return text;
}

std::string with_commas(std::uint64_t number);
// "1 rank", "1,000 ranks"
std::string counted(std::uint64_t number, std::string_view noun);
// "1.5 MiB"
std::string size_text(std::uint64_t bytes);
// "signal 11 (Segmentation fault)"
std::string signal_name(int number);

}  // namespace vgsafe::cli
