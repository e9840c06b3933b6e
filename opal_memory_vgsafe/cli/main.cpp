#include <iostream>
#include <string_view>

#include "cli/environment.h"

int main(int argc, char** argv) {
  if (argc != 2 || std::string_view{argv[1]} != "env") {
    std::cerr << "usage: eval \"$(vgsafe env)\"\n";
    return 2;
  }
  std::cout << vgsafe::cli::shell_setup();
}
