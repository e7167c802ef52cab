// The program whose run is kept in tests/data/runs/0.1. It stands for a user's, so it must go
// on compiling as it is.

#ifndef TFCKPT_TESTS_COMPATIBILITY_STORED_TRAINER_H_
#define TFCKPT_TESTS_COMPATIBILITY_STORED_TRAINER_H_

#include <cmath>
#include <cstdint>
#include <memory>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "tfckpt/tfckpt.h"

namespace tfckpt::test {

// Each step adds 1 to the head. Every tenth is validated and saved. Step 10 is pinned, and the
// validation loss is lowest at step 30.
struct StoredTrainer {
  explicit StoredTrainer(const std::string& directory) {
    variables.add("backbone/kernel", backbone, {16, 16})
        .add("head/bias", head)
        .add("note", note)
        .add_resizable("draws", draws)
        .add_state("rng", rng)
        .mark_frozen("backbone");
    ValidationOptions validating;
    validating.every_n_steps = 10;
    validation = std::make_shared<ValidationMonitor>(
        [this] {
          return Metrics{{"loss", std::abs(head[0] - 30) + 1}};
        },
        validating);
    options.hooks = {validation};
    options.checkpoint_dir = directory;
    options.save_checkpoint_steps = 10;
    options.save_summaries_steps = 10;
    options.log_step_count_steps = 0;
    options.background_saves = false;
    options.saver.max_to_keep = 2;
    options.init_fn = [this] {
      std::iota(backbone.begin(), backbone.end(), 0.0F);
      note = "first pass";
      return absl::OkStatus();
    };
  }
  StoredTrainer(const StoredTrainer&) = delete;
  StoredTrainer& operator=(const StoredTrainer&) = delete;

  absl::Status train_to(int64_t last) {
    options.last_step = last;
    TFCKPT_ASSIGN_OR_RETURN(auto session, MonitoredSession::open(variables, options));
    resumed = session.restore_report();
    while (!session.should_stop()) {
      TFCKPT_RETURN_IF_ERROR(session.run([&](Step& step) {
        for (float& value : head) value += 1;
        draws.push_back(static_cast<int64_t>(rng()));
        step.scalar("train/bias", head[0]);
        step.histogram("head", head);
      }));
      if (session.global_step() == 10) {
        TFCKPT_RETURN_IF_ERROR(session.context().saver()->pin("model.ckpt-10"));
      }
    }
    return session.close();
  }

  std::vector<float> backbone = std::vector<float>(256);
  std::vector<float> head = std::vector<float>(4);
  std::string note;
  std::vector<int64_t> draws;
  std::minstd_rand rng{7};

  Variables variables;
  SessionOptions options;
  std::shared_ptr<ValidationMonitor> validation;
  RestoreReport resumed;
};

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_COMPATIBILITY_STORED_TRAINER_H_
