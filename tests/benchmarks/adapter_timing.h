// How the benchmarks of the Eigen and libtorch adapters take their times.

#ifndef TFCKPT_TESTS_BENCHMARKS_ADAPTER_TIMING_H_
#define TFCKPT_TESTS_BENCHMARKS_ADAPTER_TIMING_H_

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::benchmarks {

// The median seconds of each action over three rounds, after one that warms up. They take
// turns, so that a disk whose rate drifts slows them alike. `afterwards` follows each, untimed.
inline absl::StatusOr<std::vector<double>> median_seconds(
    const std::vector<std::function<absl::Status()>>& actions,
    const std::function<absl::Status()>& afterwards = absl::OkStatus) {
  std::vector<std::vector<double>> times(actions.size());
  for (int round = 0; round <= 3; ++round) {
    for (size_t i = 0; i < actions.size(); ++i) {
      const auto start = std::chrono::steady_clock::now();
      TFCKPT_RETURN_IF_ERROR(actions[i]());
      const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
      if (round > 0) times[i].push_back(elapsed.count());
      TFCKPT_RETURN_IF_ERROR(afterwards());
    }
  }
  std::vector<double> medians;
  for (std::vector<double>& runs : times) {
    std::sort(runs.begin(), runs.end());
    medians.push_back(runs[runs.size() / 2]);
  }
  return medians;
}

// Brings every file under `directory` into the page cache, which a save bypasses.
inline void read_into_cache(const std::string& directory) {
  std::vector<char> buffer(size_t{4} << 20);
  for (const auto& entry : std::filesystem::recursive_directory_iterator(directory)) {
    if (!entry.is_regular_file()) continue;
    std::ifstream file(entry.path(), std::ios::binary);
    while (file.read(buffer.data(), static_cast<std::streamsize>(buffer.size()))) continue;
  }
}

// The shapes of the parameters of GPT-2 small.
inline std::vector<std::vector<int64_t>> gpt2_parameter_shapes() {
  std::vector<std::vector<int64_t>> shapes = {{50257, 768}, {1024, 768}, {768}, {768}};
  for (int layer = 0; layer < 12; ++layer) {
    shapes.insert(shapes.end(), {{768},
                                 {768},
                                 {768, 2304},
                                 {2304},
                                 {768, 768},
                                 {768},
                                 {768},
                                 {768},
                                 {768, 3072},
                                 {3072},
                                 {3072, 768},
                                 {768}});
  }
  return shapes;
}

}  // namespace tfckpt::benchmarks

#endif  // TFCKPT_TESTS_BENCHMARKS_ADAPTER_TIMING_H_
