// benchmark_kept DIRECTORY [COUNT]
//
// The processor time of a small save that prunes one checkpoint, while COUNT (10,000) are kept.
// Beside it are that of the same save with 5 kept, and that of merely listing the directory.

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "tfckpt/tfckpt.h"

namespace tfckpt {
namespace {

absl::StatusOr<double> median_milliseconds(const std::function<absl::Status()>& work) {
  std::vector<double> times;
  for (int round = 0; round < 21; ++round) {
    const std::clock_t began = std::clock();
    TFCKPT_RETURN_IF_ERROR(work());
    times.push_back(1e3 * static_cast<double>(std::clock() - began) / CLOCKS_PER_SEC);
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

// Links stand in for the earlier checkpoints, since saving them all would take minutes.
absl::Status make_run(const std::string& folder, const Variables& variables, int count) {
  TFCKPT_ASSIGN_OR_RETURN(CheckpointWriter writer,
                          CheckpointWriter::open(folder + "/model.ckpt-0"));
  TFCKPT_RETURN_IF_ERROR(writer.add(variables));
  TFCKPT_RETURN_IF_ERROR(writer.finish());
  CheckpointState state;
  for (int step = 1; step < count; ++step) {
    state.model_checkpoint_path = folder + "/model.ckpt-" + std::to_string(step);
    state.all_model_checkpoint_paths.push_back(state.model_checkpoint_path);
    for (const char* ending : {".index", ".data-00000-of-00001"}) {
      std::filesystem::create_hard_link(folder + "/model.ckpt-0" + ending,
                                        state.model_checkpoint_path + ending);
    }
  }
  return update_checkpoint_state(folder, state);
}

absl::Status measure(const std::string& folder, int count) {
  float weight = 1;
  Variables variables;
  variables.add("w", weight);
  TFCKPT_RETURN_IF_ERROR(make_run(folder, variables, count));
  SaverOptions options;
  options.max_to_keep = count;
  TFCKPT_ASSIGN_OR_RETURN(Saver saver, Saver::open(variables, folder + "/model.ckpt", options));
  int step = count;
  TFCKPT_ASSIGN_OR_RETURN(const double save,
                          median_milliseconds([&] { return saver.save(step++).status(); }));
  TFCKPT_ASSIGN_OR_RETURN(const double listing, median_milliseconds([&] {
                            return posix_file_system()->list(folder).status();
                          }));
  std::printf("%6d kept: a save takes %6.2f ms of processor time, and a listing %5.2f ms\n", count,
              save, listing);
  return absl::OkStatus();
}

}  // namespace
}  // namespace tfckpt

int main(int argc, char** argv) {
  const long count = argc > 2 ? std::strtol(argv[2], nullptr, 10) : 10000;
  if (argc < 2 || argc > 3 || count < 6 || count > 30000) {
    std::fprintf(stderr, "usage: benchmark_kept DIRECTORY [COUNT, from 6 to 30000]\n");
    return 2;
  }
  for (const int kept : {5, static_cast<int>(count)}) {
    const std::string folder =
        std::filesystem::absolute(argv[1]).string() + "/kept-" + std::to_string(kept);
    const absl::Status status = tfckpt::measure(folder, kept);
    if (!status.ok()) {
      std::fprintf(stderr, "%s\n", status.ToString().c_str());
      return 1;
    }
    std::filesystem::remove_all(folder);
  }
  return 0;
}
