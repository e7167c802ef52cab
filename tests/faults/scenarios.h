// The operations that the sweeps interrupt, and what must be true afterwards.
//
// The oracle is atomicity. Whatever a fault leaves is resumed and saved to once more, and
// the result must be that of the operation done in full, or, unless it was acknowledged,
// of its never having begun: the same checkpoints, values, pins and metrics, and no other file.

#ifndef TFCKPT_TESTS_FAULTS_SCENARIOS_H_
#define TFCKPT_TESTS_FAULTS_SCENARIOS_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "faults/trainer.h"
#include "support/simulated_file_system.h"
#include "tfckpt/saver.h"

namespace tfckpt::test {

inline const char* const kRunDirectory = "/runs/a";

// One process on a simulated machine.
struct Job {
  Job(const FileSystemFeatures& features, SimulatedDisk disk, SavePath path);

  std::shared_ptr<SimulatedFileSystem> fs;
  Trainer trainer;
};

struct Scenario {
  std::string name;
  // Sets the options that the operation, and every later process, runs with.
  void (*configure)(SaverOptions& options);
  std::function<absl::Status(Job&)> prepare;
  std::function<absl::Status(Job&)> operation;
  // What recover() gives without the operation, and with it.
  std::string before;
  std::string after;
  // What it gives in between, where the operation has a harmless halfway point.
  std::vector<std::string> halfway = {};
  // A checkpoint that `prepare` damages.
  std::string damaged = {};
  // A checkpoint that no fault may take away.
  std::string kept = {};
};

const std::vector<Scenario>& scenarios();

// Saves step 99, checks that no stray file is left, and gives the survey().
absl::StatusOr<std::string> save_once_more(Job& job);

// Checks a disk as a fault left it: every index has all its data, and the state file lists
// whole checkpoints only, as TensorFlow needs. Then resumes and calls save_once_more().
// Gives the version resumed and the survey: "3 -> [1] 3 99*".
absl::StatusOr<std::string> recover(const Scenario& scenario, const FileSystemFeatures& features,
                                    SimulatedDisk disk, SavePath path);

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_FAULTS_SCENARIOS_H_
