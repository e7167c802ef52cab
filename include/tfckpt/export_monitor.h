// Publishes a model for other programs while it trains.

#ifndef TFCKPT_EXPORT_MONITOR_H_
#define TFCKPT_EXPORT_MONITOR_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "tfckpt/export.h"
#include "tfckpt/file_system.h"
#include "tfckpt/hook.h"
#include "tfckpt/timer.h"

namespace tfckpt {

// What an ExportMonitor writes.
struct ExportOptions {
  // Patterns (see names.h) of variables to leave out, such as "*/Adam*".
  // Bookkeeping always is.
  std::vector<std::string> exclude;
  // Write a SavedModel, for which the chief holds a copy of the variables. Otherwise
  // it is the checkpoint "export" with a `.meta` and a state file, as in TensorFlow.
  bool saved_model = false;
  // The one that the Saver was given, if null.
  std::shared_ptr<FileSystem> file_system;
};

// Has the run saved every so many steps, and once that checkpoint has committed
// copies it to "<export_dir>/<step, in eight digits>". So it does with the last one,
// unless a signal or a failure ends the run. An export appears whole or not at
// all. It replaces one that an earlier pass over that step left, as after a rewind.
// `export_dir` is this monitor's alone.
class TFCKPT_API ExportMonitor : public Hook {
 public:
  // The exports with the highest steps stay, and always the newest; 0 keeps all.
  ExportMonitor(int64_t every_n_steps, std::string export_dir, int exports_to_keep = 5,
                ExportOptions options = {});

  // The latest export that this run made or found in place; empty before that.
  const std::string& last_export_dir() const { return last_export_dir_; }

  bool chief_only() const override { return true; }
  absl::Status begin(RunContext& run) override;
  absl::Status after_restore(RunContext& run) override;
  absl::Status post_step(Step& step) override;
  absl::Status after_save(RunContext& run, const SaveReport& save) override;
  absl::Status end(RunContext& run) override;

 private:
  absl::Status export_newest();

  int64_t every_n_steps_;
  std::string export_dir_;
  int exports_to_keep_;
  ExportOptions options_;
  SecondOrStepTimer timer_;
  std::string last_export_dir_;

  // The run's newest checkpoint.
  std::string prefix_;
  int64_t step_ = 0;
  // This process made it, and has not exported it yet.
  bool unexported_ = false;
  // The steps whose checkpoints are to be exported when they commit.
  std::vector<int64_t> due_;
};

}  // namespace tfckpt

#endif  // TFCKPT_EXPORT_MONITOR_H_
