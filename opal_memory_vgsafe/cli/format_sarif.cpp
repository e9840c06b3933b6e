#include <json/value.h>

#include <map>

#include "cli/files.h"
#include "cli/formats.h"
#include "cli/install.h"
#include "cli/text.h"

namespace vgsafe::cli {
namespace {

constexpr const char* kSourceRoot = "SRCROOT";

// SARIF reads a single brace as the start of a placeholder.
Json::Value message(std::string_view text) {
  Json::Value object;
  object["text"] = replace_all(replace_all(text, "{", "{{"), "}", "}}");
  return object;
}

// Code hosts annotate a file only if its path is relative to the checkout.
Json::Value artifact(const fs::path& file) {
  static const fs::path root = fs::current_path();
  const fs::path path = file.lexically_normal();
  const fs::path inside = path.is_absolute() ? path.lexically_relative(root) : path;
  Json::Value object;
  if (path.is_absolute() && *inside.begin() == "..") {
    object["uri"] = "file://" + percent_encode(path.native());
  } else {
    object["uri"] = percent_encode(inside.native());
    object["uriBaseId"] = kSourceRoot;
  }
  return object;
}

Json::Value location(const Frame& frame) {
  Json::Value object{Json::objectValue};
  const std::string& file = frame.path.empty() ? frame.object : frame.path;
  if (!file.empty()) {
    object["physicalLocation"]["artifactLocation"] = artifact(file);
    if (frame.line > 0) object["physicalLocation"]["region"]["startLine"] = frame.line;
  }
  if (!frame.function.empty()) object["logicalLocations"][0]["fullyQualifiedName"] = frame.function;
  return object;
}

Json::Value stack_object(const Stack& stack, const std::string& title) {
  Json::Value object;
  object["message"] = message(title);
  for (const Frame& frame : stack) {
    Json::Value& entry = object["frames"].append(Json::objectValue);
    entry["location"] = location(frame);
    if (!frame.object.empty()) entry["module"] = std::string{base_name(frame.object)};
  }
  return object;
}

Json::Value result(const Problem& problem, bool has_baseline) {
  Json::Value object;
  object["ruleId"] = problem.kind;
  object["level"] = level_name(problem.severity);
  object["message"] = message(fmt::format("{} ({})", problem.message, problem.extent()));
  object["occurrenceCount"] = std::max<std::uint64_t>(problem.count, 1);
  object["partialFingerprints"]["vgsafe/v1"] =
      problem.fingerprint + ":" + stable_hash(replace_all(problem.source, " ", ""));
  if (has_baseline) object["baselineState"] = problem.known ? "unchanged" : "new";
  if (const Frame* frame = leading_frame(problem.stack)) {
    object["locations"].append(location(*frame));
    object["stacks"].append(stack_object(problem.stack, problem.message));
  }
  int id = 0;
  for (const Detail& detail : problem.details) {
    const Frame* frame = leading_frame(detail.stack);
    if (frame == nullptr) continue;
    const std::string title = detail.text.empty() ? "Related place" : detail.text;
    Json::Value& related = object["relatedLocations"].append(location(*frame));
    related["id"] = ++id;
    related["message"] = message(title);
    // The schema wants no two stacks alike.
    object["stacks"].append(stack_object(detail.stack, fmt::format("{}: {}", id, title)));
  }
  return object;
}

}  // namespace

std::string as_sarif(const Report& report) {
  Json::Value document;
  document["$schema"] = "https://json.schemastore.org/sarif-2.1.0.json";
  document["version"] = "2.1.0";
  Json::Value& run = document["runs"][0];
  Json::Value& driver = run["tool"]["driver"];
  driver["name"] = "vgsafe";
  driver["version"] = install().version;
  driver["rules"] = Json::arrayValue;
  run["originalUriBaseIds"][kSourceRoot]["uri"] =
      "file://" + percent_encode((fs::current_path() / "").native());

  Json::Value& invocation = run["invocations"][0];
  invocation["executionSuccessful"] = report.failures.empty();
  invocation["commandLine"] = report.command;
  for (const Failure& failure : report.failures) {
    Json::Value& notice = invocation["toolExecutionNotifications"].append(Json::objectValue);
    notice["level"] = "error";
    notice["message"] = message(failure.describe());
    if (const Frame* frame = leading_frame(failure.stack))
      notice["locations"][0] = location(*frame);
  }

  run["results"] = Json::arrayValue;
  std::map<std::string, unsigned> rules;
  for (const Problem& problem : report.problems) {
    const auto [rule, is_new] = rules.try_emplace(problem.kind, rules.size());
    if (is_new) {
      driver["rules"][rule->second]["id"] = problem.kind;
      driver["rules"][rule->second]["shortDescription"] = message(problem.kind);
    }
    run["results"].append(result(problem, report.has_baseline))["ruleIndex"] = rule->second;
  }
  return json_text(document);
}

}  // namespace vgsafe::cli
