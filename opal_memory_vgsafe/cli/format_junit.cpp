#include <map>
#include <pugixml.hpp>
#include <sstream>

#include "cli/formats.h"

namespace vgsafe::cli {

std::string as_junit(const Report& report) {
  pugi::xml_document document;
  pugi::xml_node suite = document.append_child("testsuites").append_child("testsuite");
  const std::string group = report.tool.empty() ? "vgsafe" : "vgsafe." + report.tool;
  std::map<std::string, int> uses;
  std::size_t cases = 0;
  // CI servers fold cases that have one name.
  const auto add_case = [&](const std::string& name) {
    const int use = ++uses[name];
    pugi::xml_node node = suite.append_child("testcase");
    node.append_attribute("name") = (use == 1 ? name : fmt::format("{} #{}", name, use)).c_str();
    node.append_attribute("classname") = group.c_str();
    node.append_attribute("time") = 0;
    ++cases;
    return node;
  };
  const auto add_outcome = [](pugi::xml_node node, const std::string& type,
                              const std::string& message, const std::string& text) {
    node.append_attribute("type") = type.c_str();
    node.append_attribute("message") = message.c_str();
    node.text() = text.c_str();
  };

  for (const Problem& problem : report.problems) {
    pugi::xml_node node = add_case(problem.kind + " at " + describe_place(problem.stack));
    if (problem.known) {
      node.append_child("skipped").text() = "in the baseline";
    } else {
      add_outcome(node.append_child("failure"), problem.kind, problem.message,
                  as_text(problem, {.verbose = true}));
    }
  }
  pugi::xml_node whole = add_case("every rank ran to its end");
  if (!report.failures.empty()) {
    std::string text;
    for (const Failure& failure : report.failures) text += failure.describe() + "\n";
    add_outcome(whole.append_child("error"), "RunFailed", report.failures.front().describe(), text);
  }

  suite.append_attribute("name") = (report.command.empty() ? group : report.command).c_str();
  suite.append_attribute("tests") = cases;
  suite.append_attribute("failures") = report.new_problems();
  suite.append_attribute("errors") = report.failures.empty() ? 0 : 1;
  suite.append_attribute("skipped") = report.problems.size() - report.new_problems();
  suite.append_attribute("time") = 0;
  std::ostringstream out;
  document.save(out, "  ");
  return out.str();
}

}  // namespace vgsafe::cli
