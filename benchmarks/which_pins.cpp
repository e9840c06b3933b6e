// Prints what the suites pin memory with, or why they cannot.
#include <iostream>

#include "benchmarks/real_pins.h"

int main() {
  try {
    std::cout << vgsafe::bench::real_pins().name << '\n';
  } catch (const std::system_error& error) {
    std::cout << "none (" << error.what() << ")\n";
  }
}
