// Whole files, and the JSON documents that vgsafe stores.
#pragma once

#include <json/forwards.h>

#include <string>
#include <string_view>

namespace vgsafe::cli {

void write_file(const std::string& path, std::string_view text);
// Readers, on any node, see the old text or the new and never a part.
void replace_file(const std::string& path, std::string_view text);

// Every stored document names its format and version. Later releases only add members, or raise
// the version and keep reading the old one.
inline constexpr int kFormatVersion = 1;
Json::Value new_document(const char* format);
// Refuses a file of another format or a newer version. One that is not JSON gives null.
Json::Value read_document(const std::string& path, const char* format);
std::string json_text(const Json::Value& document);

}  // namespace vgsafe::cli
