#include "fuzz/fuzz.h"

#include <cstdlib>
#include <iostream>

namespace tfckpt::fuzz {
namespace {

std::vector<const Target*>& registered_targets() {
  static std::vector<const Target*> targets;
  return targets;
}

}  // namespace

Target::Target(std::string_view name, Seeds seeds, Run run) noexcept
    : name(name), seeds(seeds), run(run) {
  registered_targets().push_back(this);
}

const std::vector<const Target*>& all_targets() { return registered_targets(); }

void require(bool condition, std::string_view claim) {
  if (condition) return;
  std::cerr << "fuzz target failed: " << claim << '\n';
  std::abort();
}

void require_ok(const absl::Status& status) { require(status.ok(), status.ToString()); }

}  // namespace tfckpt::fuzz
