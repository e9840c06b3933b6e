// Small operations on text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace vgsafe::cli {

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

}  // namespace vgsafe::cli
