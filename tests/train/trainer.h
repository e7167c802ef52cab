// The toy job of the loop's tests. It is the one that tests/data/loop/record.py ran
// in TensorFlow: `w` gains 1 and the clock 1 s in each iteration, and the loss is
// the global step before it.

#ifndef TFCKPT_TESTS_TRAIN_TRAINER_H_
#define TFCKPT_TESTS_TRAIN_TRAINER_H_

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "support/simulated_file_system.h"
#include "support/testing.h"
#include "tfckpt/tfckpt.h"
#include "train/session_options.h"

namespace tfckpt::test {

using Steps = std::vector<int64_t>;
using Lines = std::vector<std::string>;
using Body = std::function<absl::Status(Step&)>;

inline constexpr char kRunDir[] = "/run";

struct Trainer {
  explicit Trainer(std::shared_ptr<SimulatedFileSystem> disk = nullptr);
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;

  // Leaves one checkpoint of `step` in the directory, unless that is 0.
  void start_at(int64_t step);
  // Binds `global_step`, and has the body add `by` to it.
  void use_stride(int64_t by);

  template <typename H, typename... Arguments>
  std::shared_ptr<H> add(Arguments&&... arguments) {
    auto hook = std::make_shared<H>(std::forward<Arguments>(arguments)...);
    options.hooks.push_back(hook);
    return hook;
  }

  absl::StatusOr<MonitoredSession> open() { return MonitoredSession::open(variables, options); }
  // One update, then `extra`.
  absl::Status step(MonitoredSession& session, const Body& extra = {});
  // Opens, steps until it should stop, and closes. Gives the first error.
  absl::Status train(const Body& extra = {});

  // On the disk.
  Steps checkpoints() const;
  Steps listed() const;
  float stored_w(int64_t step) const;
  // "loss=5@6" and "CHECKPOINT@5", in order.
  Lines events(const std::string& directory = kRunDir) const;
  Steps points(const std::string& tag) const;

  std::shared_ptr<SimulatedFileSystem> fs;
  Variables variables;
  SessionOptions options;

  float w = 0;
  int64_t global_step = 0;
  int64_t stride = 0;
  double now = 1000;
  int iterations = 0;

  // Of the last train().
  int64_t final_step = -1;
  StopReason reason = StopReason::kNone;
  std::string message;
};

// Notes each call as "<name>.<method>@<global step>", and then runs `action`.
class Recorder : public Hook {
 public:
  using Action = std::function<absl::Status(const std::string& call, RunContext& run)>;

  explicit Recorder(Lines* calls = nullptr, std::string name = "", Action action = {})
      : calls_(calls), name_(std::move(name)), action_(std::move(action)) {}

  // Of each after_save.
  Steps saved;

  absl::Status begin(RunContext& run) override;
  absl::Status after_restore(RunContext& run) override;
  absl::Status epoch_begin(RunContext& run, int64_t epoch) override;
  absl::Status epoch_end(RunContext& run, int64_t epoch) override;
  absl::Status step_begin(Step& step) override;
  absl::Status step_end(Step& step) override;
  absl::Status post_step(Step& step) override;
  absl::Status before_save(RunContext& run) override;
  absl::Status after_save(RunContext& run, const SaveReport& save) override;
  absl::Status end(RunContext& run) override;

 private:
  absl::Status note(const char* method, int64_t number, RunContext& run);

  Lines* calls_;
  std::string name_;
  Action action_;
};

// A hook that runs `action` in one call, such as "step_end@3".
std::shared_ptr<Recorder> hook_at(std::string call,
                                  std::function<absl::Status(RunContext&)> action);

// Holds up the background save of one step until it is released.
class SlowSave {
 public:
  SlowSave(SimulatedFileSystem& fs, int64_t step);
  void release();

 private:
  struct Gate {
    std::mutex mutex;
    std::condition_variable opened;
    bool open = false;
  };
  std::shared_ptr<Gate> gate_ = std::make_shared<Gate>();
};

// Those that contain `part`.
Lines lines_with(const Lines& lines, const std::string& part);
Lines lines_with(const LogCapture& log, const std::string& part);

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_TRAIN_TRAINER_H_
