// One fuzz target per parser.
//
// To add one, write <name>_fuzz.cc, list it in CMakeLists.txt, and end it with
//
//   const Target kNameTarget("name", name_seeds, fuzz_name);
//
// `tests/fuzz/run` then fuzzes it under libFuzzer, and the test `fuzz_replay` gives it
// its seeds, some mutations of them, and every file in findings/<name>/.

#ifndef TFCKPT_TESTS_FUZZ_FUZZ_H_
#define TFCKPT_TESTS_FUZZ_FUZZ_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace tfckpt::fuzz {

// Registers itself.
struct Target {
  // Valid inputs, made by our own writers where there is one.
  using Seeds = std::vector<std::string> (*)();
  // Parses any input, after repairing its checksums so that mutations get past them.
  // Returns whether it was accepted, as every seed must be.
  using Run = bool (*)(std::string_view input);

  Target(std::string_view name, Seeds seeds, Run run) noexcept;

  std::string_view name;
  Seeds seeds;
  Run run;
};

const std::vector<const Target*>& all_targets();

// Each aborts, which is how a target reports a finding.
void require(bool condition, std::string_view claim);
void require_ok(const absl::Status& status);

}  // namespace tfckpt::fuzz

#endif  // TFCKPT_TESTS_FUZZ_FUZZ_H_
