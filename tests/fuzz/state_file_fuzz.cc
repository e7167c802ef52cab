// The `checkpoint` state file, and what a Saver does with it.

#include <string>
#include <vector>

#include "format/run/state_file.h"
#include "fuzz/checkpoints.h"
#include "fuzz/fuzz.h"

namespace tfckpt::fuzz {
namespace {

std::vector<std::string> state_file_seeds() {
  CheckpointState odd;
  odd.model_checkpoint_path = "/old/模型 \"x\"\n/m-3";
  odd.all_model_checkpoint_paths = {"D:\\x y\\m-1", "../run/n-1", odd.model_checkpoint_path};
  std::string utf16 = "\xff\xfe";
  for (const char c : std::string("model_checkpoint_path: 'm-4'\r\n")) utf16.append({c, '\0'});
  return {*sample_run()->get("/run/checkpoint"), internal::print_state_file(odd), utf16,
          "\xef\xbb\xbf# edited\r\nmodel_checkpoint_path: 'm' \"\\x2d\\063\";\r\n"
          "all_model_checkpoint_paths: [\"m-1\", \"m\\u002d3\"]\r\n"
          "all_model_checkpoint_timestamps: [1e9, inf], last_preserved_timestamp: -0.5f"};
}

bool fuzz_state_file(std::string_view input) {
  const absl::StatusOr<CheckpointState> state = internal::parse_state_file(input);
  if (!state.ok()) return false;
  const std::string printed = internal::print_state_file(*state);
  const absl::StatusOr<CheckpointState> again = internal::parse_state_file(printed);
  const bool same = again.ok() && again->model_checkpoint_path == state->model_checkpoint_path &&
                    again->all_model_checkpoint_paths == state->all_model_checkpoint_paths;
  require(same, "paths survive as " + printed);

  const auto fs = sample_run();
  fs->put("/run/checkpoint", input);
  resume_and_save(fs);
  require(fs->get("/run/m-1.index").has_value(), "a pin holds whatever the state file says");
  return true;
}

const Target kStateFileTarget("state_file", state_file_seeds, fuzz_state_file);

}  // namespace
}  // namespace tfckpt::fuzz
