// Evaluates a model as it trains, keeps its best checkpoint and stops it early.

#ifndef TFCKPT_VALIDATION_MONITOR_H_
#define TFCKPT_VALIDATION_MONITOR_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tfckpt/export.h"
#include "tfckpt/history.h"
#include "tfckpt/hook.h"
#include "tfckpt/timer.h"

namespace tfckpt {

// When a ValidationMonitor evaluates, and what it does with the result.
struct ValidationOptions {
  // `last_step` is evaluated too; a step that ends the run otherwise is not.
  int64_t every_n_steps = 100;
  // Skip an evaluation that would come within this many seconds of the one before.
  double check_interval_secs = 0;

  // The metric that tells the best step, and whether lower is better. NaN never is.
  std::string early_stopping_metric = "loss";
  bool early_stopping_metric_minimize = true;
  // Stop at an evaluation that is this many steps past the best one.
  std::optional<int64_t> early_stopping_rounds;

  // Save each step that is a new best, and keep that many of the best; 0 for none.
  int keep_best = 1;

  // Metrics are written and recorded as "<name>/<metric>". Two monitors of one
  // run need different names.
  std::string name = "validation";

  // In a group, call `evaluate` on every rank. The chief's result counts.
  bool evaluate_on_all_ranks = false;
};

// What it knows of the best step is saved with the run. So a run that stopped
// early does no step when it is started again, unless it is given more rounds.
class TFCKPT_API ValidationMonitor : public Hook {
 public:
  // Measures the live variables, between two steps.
  using Evaluate = std::function<absl::StatusOr<Metrics>()>;

  explicit ValidationMonitor(Evaluate evaluate, ValidationOptions options = {});

  std::optional<int64_t> best_step() const;
  std::optional<double> best_value() const;
  const Metrics& best_metrics() const { return best_metrics_; }
  bool early_stopped() const { return early_stopped_; }

  absl::Status begin(RunContext& run) override;
  absl::Status after_restore(RunContext& run) override;
  absl::Status post_step(Step& step) override;

 private:
  absl::StatusOr<bool> too_soon(RunContext& run) const;
  absl::StatusOr<Metrics> evaluate(RunContext& run) const;
  void publish(RunContext& run, const Metrics& metrics) const;
  absl::Status judge(RunContext& run, const Metrics& metrics);
  void stop_if_stale(RunContext& run);

  Evaluate evaluate_;
  ValidationOptions options_;
  SecondOrStepTimer timer_;
  std::optional<double> last_check_;
  bool retention_arranged_ = false;
  bool early_stopped_ = false;
  Metrics best_metrics_;

  // Saved with the run. A step of -1 stands for none.
  int64_t best_step_ = -1;
  int64_t evaluated_step_ = -1;
  std::string best_metrics_text_;
};

}  // namespace tfckpt

#endif  // TFCKPT_VALIDATION_MONITOR_H_
