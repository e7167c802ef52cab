// Command-line options for the examples.

#ifndef TFCKPT_EXAMPLES_COMMON_FLAGS_H_
#define TFCKPT_EXAMPLES_COMMON_FLAGS_H_

#include <cstdint>
#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"

namespace example {

// "--name value" or "--name=value". What `value` points to is the default; a
// string without one must be given, unless it is optional.
struct Flag {
  std::string name;
  std::variant<std::string*, int64_t*> value;
  std::string help;
  // The least that a number may be.
  int64_t minimum = 0;
  bool optional = false;
};

// Sets the flags, calls `body`, and gives main's result: 0, 1 after printing the
// body's error, or 2 for a bad command line. "--help" prints `about` and the flags.
int run_main(int argc, char** argv, const std::string& about, const std::vector<Flag>& flags,
             const std::function<absl::Status()>& body);

}  // namespace example

#endif  // TFCKPT_EXAMPLES_COMMON_FLAGS_H_
