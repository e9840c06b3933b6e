#include "cli/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/locale/utf.hpp>
#include <cstring>

namespace vgsafe::cli {

std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlank = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kBlank);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlank) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    parts.push_back(text.substr(0, end));
  }
  return parts;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (std::size_t at = 0; (at = text.find(from)) != std::string_view::npos;) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

std::string printable(std::string_view text) {
  namespace utf = boost::locale::utf;
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~'; };
  if (std::all_of(text.begin(), text.end(), is_plain)) return std::string{text};
  std::string result;
  const char* const end = text.data() + text.size();
  for (const char* at = text.data(); at != end;) {
    const char* next = at;
    const utf::code_point code = utf::utf_traits<char>::decode(next, end);
    const bool broken = code == utf::illegal || code == utf::incomplete;
    if (broken) next = at + 1;
    if (code == '\t' || code == '\n' || code == '\r') {
      result += ' ';
    } else if (broken || code < 0x20 || (code >= 0x7f && code < 0xa0) || (code | 1) == 0xffff) {
      result += "\uFFFD";
    } else {
      result.append(at, next);
    }
    at = next;
  }
  return result;
}

std::string percent_encode(std::string_view text) {
  std::string result;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    const bool plain = std::isalnum(byte) != 0 || contains("-._~/", {&c, 1});
    result += plain ? std::string{c} : fmt::format("%{:02X}", byte);
  }
  return result;
}

std::string percent_decode(std::string_view text) {
  std::string result;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto byte = text[at] == '%' ? to_number(text.substr(at + 1, 2), 16) : std::nullopt;
    result += byte ? static_cast<char>(*byte) : text[at];
    if (byte) at += 2;
  }
  return result;
}

std::string stable_hash(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;  // FNV-1a
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
}

std::string with_commas(std::uint64_t number) {
  if (number < 1000) return std::to_string(number);
  return fmt::format("{},{:03}", with_commas(number / 1000), number % 1000);
}

std::string counted(std::uint64_t number, std::string_view noun) {
  const char* plural = noun.ends_with('s') ? "es" : "s";
  return fmt::format("{} {}{}", with_commas(number), noun, number == 1 ? "" : plural);
}

std::string size_text(std::uint64_t bytes) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto value = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; value >= 1024; ++unit) value /= 1024;
  return fmt::format("{:.{}f} {}", value, unit == 0 ? 0 : 1, kUnits.at(unit));
}

std::string signal_name(int number) {
  return fmt::format("signal {} ({})", number, strsignal(number));
}

}  // namespace vgsafe::cli
