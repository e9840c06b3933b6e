#include "cli/files.h"

#include <json/json.h>

#include <cstdio>
#include <cstring>
#include <fstream>

#include "cli/status.h"

namespace vgsafe::cli {

void write_file(const std::string& path, std::string_view text) {
  std::ofstream out{path, std::ios::binary};
  out << text;
  out.close();
  if (!out) refuse("cannot write {}: {}", path, std::strerror(errno));
}

void replace_file(const std::string& path, std::string_view text) {
  const std::string draft = path + ".new";
  write_file(draft, text);
  if (std::rename(draft.c_str(), path.c_str()) != 0) {
    refuse("cannot write {}: {}", path, std::strerror(errno));
  }
}

Json::Value new_document(const char* format) {
  Json::Value document;
  document["format"] = format;
  document["version"] = kFormatVersion;
  return document;
}

Json::Value read_document(const std::string& path, const char* format) {
  std::ifstream in{path, std::ios::binary};
  if (!in) refuse("cannot read {}: {}", path, std::strerror(errno));
  Json::Value document;
  Json::CharReaderBuilder reader;
  reader["failIfExtra"] = true;
  if (!Json::parseFromStream(reader, in, &document, nullptr)) return {};
  if (!document.isObject() || document["format"] != format || !document["version"].isInt()) {
    refuse("{} is JSON, but not in the format {}", path, format);
  }
  if (document["version"].asInt() > kFormatVersion) {
    refuse("{} has version {} and needs a newer vgsafe: this one reads up to version {}", path,
           document["version"].asInt(), kFormatVersion);
  }
  return document;
}

std::string json_text(const Json::Value& document) {
  Json::StreamWriterBuilder writer;
  writer["indentation"] = " ";
  writer["commentStyle"] = "None";
  writer["enableYAMLCompatibility"] = true;
  writer["emitUTF8"] = true;
  return Json::writeString(writer, document) + "\n";
}

}  // namespace vgsafe::cli
