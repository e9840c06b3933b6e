// The forms that a report takes.
#pragma once

#include "cli/report.h"

namespace vgsafe::cli {

inline constexpr const char* kReportFormat = "vgsafe-report";

struct TextStyle {
  bool verbose = false;
  bool colour = false;
};

std::string as_text(const Report& report, TextStyle style);
// One problem's message, ranks and stacks.
std::string as_text(const Problem& problem, TextStyle style);

std::string as_html(const Report& report);
std::string as_json(const Report& report);
std::string as_junit(const Report& report);
std::string as_sarif(const Report& report);

}  // namespace vgsafe::cli
