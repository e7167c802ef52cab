// The public calls that give a status, and a small run to try them on.

#ifndef TFCKPT_TESTS_LIFE_ENTRY_POINTS_H_
#define TFCKPT_TESTS_LIFE_ENTRY_POINTS_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <ostream>
#include <random>
#include <string>
#include <vector>

#include "support/testing.h"
#include "tfckpt/tfckpt.h"

namespace tfckpt::test {

// A run with two checkpoints and some summaries, and every argument that the calls need, made
// beforehand so that only the library allocates during a call. Each weight equals the step.
struct World {
  explicit World(size_t layers);

  // Gets ready for a call: moves on a step, and makes the arguments that a call uses up.
  void advance();
  // Expects every checkpoint of the run to be sound, and the latest to be no older than
  // `acknowledged`.
  void expect_whole() const;

  LogCapture log;
  TempDir dir;
  const std::string run = dir / "run";
  const std::string prefix = run + "/m";
  const std::string events = dir / "events";
  const std::string dump = dir / "dump";
  const std::string v1 = data_path("tensorflow/v1_partitioned/model");
  const std::string npz = data_path("npz/release_0.1.npz");
  // A path where there is nothing yet.
  std::string fresh;
  std::string latest;
  int64_t step = 0;
  int64_t acknowledged = 0;

  std::vector<std::vector<float>> weights;
  std::vector<std::string> words{3, std::string(40, 'x')};
  std::vector<int> history = {1, 2, 3};
  std::minstd_rand engine;
  Variables variables;
  Tensor tensor;
  CheckpointState state;
  SaverOptions saver_options;
  SavedModelOptions export_options;
  SafetensorsOptions safetensors_options;
  SessionOptions session_options;
  std::optional<Saver> saver;
};

struct EntryPoint {
  const char* name;
  // Whether a call leaves the World as it was, so that the next can use the same one.
  bool only_reads;
  std::function<absl::Status(World&)> call;

  friend std::ostream& operator<<(std::ostream& out, const EntryPoint& entry) {
    return out << entry.name;
  }
};

std::vector<EntryPoint> entry_points();

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_LIFE_ENTRY_POINTS_H_
