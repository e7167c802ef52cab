// Crashes a scenario at each of its file operations.
//
// The operation runs once, and the disk is copied before each change. Every copy is a
// killed process as it stands, and a set of power cuts: each way in which what it has not
// synced may survive.

#ifndef TFCKPT_TESTS_FAULTS_CRASH_SWEEP_H_
#define TFCKPT_TESTS_FAULTS_CRASH_SWEEP_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "faults/scenarios.h"
#include "faults/trainer.h"
#include "support/simulated_file_system.h"

namespace tfckpt::test {

// Just before a file operation, or after the last.
struct Moment {
  SimulatedDisk disk;
  std::string description;
  // Whether the operation had returned OK.
  bool acknowledged = false;
};

struct Recording {
  absl::Status status;
  std::vector<Moment> moments;
  // Each sync, named for its place: "sync directory /runs/a after rename to index".
  std::set<std::string> syncs;
};

// Runs `operation`, leaving out the syncs that are called `dropped_sync`.
Recording record(SimulatedFileSystem& fs, const std::function<absl::Status()>& operation,
                 const std::string& dropped_sync = "");

struct CrashSweep {
  // An error describes the first crash that breaks a promise.
  absl::Status run(const Scenario& scenario);

  SavePath path = SavePath::kSync;
  FileSystemFeatures features;
  std::string dropped_sync;
  // The most outcomes to try of one power cut.
  size_t outcome_limit = 4096;
  // After every so many kills, and power cuts, the recovery is swept too; 0 for none.
  int64_t kill_stride = 0;
  int64_t cut_stride = 0;

  // The distinct disks that were checked, and the syncs that were met.
  int64_t states = 0;
  std::set<std::string> syncs;

 private:
  absl::Status check(const Scenario& scenario, const Recording& recording,
                     const std::set<std::string>& undone, const std::string& done, bool first);
  absl::Status sweep_recovery(const Scenario& scenario, const SimulatedDisk& disk,
                              const std::set<std::string>& undone);

  int64_t kills_ = 0;
  int64_t cuts_ = 0;
};

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_FAULTS_CRASH_SWEEP_H_
