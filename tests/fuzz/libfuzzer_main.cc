// The libFuzzer entry points. TFCKPT_FUZZ_TARGET picks the target; without it, they are
// listed. If TFCKPT_FUZZ_SEEDS names a folder, the seeds are first written there.

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <string>

#include "fuzz/fuzz.h"
#include "tfckpt/log.h"

namespace {

const tfckpt::fuzz::Target* chosen_target = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* name = std::getenv("TFCKPT_FUZZ_TARGET");
  for (const tfckpt::fuzz::Target* target : tfckpt::fuzz::all_targets()) {
    if (name == nullptr) std::cout << target->name << '\n';
    if (name != nullptr && target->name == name) chosen_target = target;
  }
  if (name == nullptr) std::exit(0);
  tfckpt::fuzz::require(chosen_target != nullptr, "TFCKPT_FUZZ_TARGET names a target");

  tfckpt::set_log_sink([](tfckpt::LogLevel, std::string_view) {});
  if (const char* folder = std::getenv("TFCKPT_FUZZ_SEEDS")) {
    int number = 0;
    for (const std::string& seed : chosen_target->seeds()) {
      std::ofstream(folder + ("/seed-" + std::to_string(number++)), std::ios::binary) << seed;
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  chosen_target->run({reinterpret_cast<const char*>(data), size});
  return 0;
}
