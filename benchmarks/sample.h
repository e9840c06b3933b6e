// The output of a benchmark suite: one JSON object a line. Lower values are better.
#pragma once

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

namespace vgsafe::bench {

inline void sample(const std::string& work, const std::string& which_case, const std::string& who,
                   double value, const char* unit) {
  std::printf(R"({"work": "%s", "case": "%s", "who": "%s", "value": %.6g, "unit": "%s"})"
              "\n",
              work.c_str(), which_case.c_str(), who.c_str(), value, unit);
  std::fflush(stdout);
}

inline void skip(const std::string& work, const std::string& reason) {
  std::printf("{\"work\": \"%s\", \"skip\": \"%s\"}\n", work.c_str(), reason.c_str());
}

inline int repeats(int argc, char** argv) {
  return argc >= 3 && std::string_view{argv[1]} == "--repeats" ? std::atoi(argv[2]) : 5;
}

template <typename Work>
double nanoseconds(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::nano>{std::chrono::steady_clock::now() - start}.count();
}

}  // namespace vgsafe::bench
