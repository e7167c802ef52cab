// The program whose run is kept in tests/data/runs/0.2. It uses all that release 0.2 stores and 0.1
// did not. It stands for a user's, so it must go on compiling as it is.

#ifndef TFCKPT_TESTS_COMPATIBILITY_STORED_TRAINER_0_2_H_
#define TFCKPT_TESTS_COMPATIBILITY_STORED_TRAINER_0_2_H_

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tfckpt/tfckpt.h"

namespace tfckpt::test {

// Each step adds 1 to the head and to the table's first row, and is saved. Step 1 is pinned.
struct StoredTrainer02 {
  static constexpr size_t kRowLength = 256;

  StoredTrainer02(std::string run_directory, const std::string& mirror)
      : directory(std::move(run_directory)) {
    variables.add("model/table", table, {4, kRowLength})
        .add("model/backbone", backbone, {16, 16})
        .add("model/head", head)
        .add("model/tied_head", head)
        .add("class_means", class_means)
        .add_as("narrow/int2", DType::kInt2, narrow[0])
        .add_as("narrow/uint2", DType::kUInt2, narrow[1])
        .add_as("narrow/float4", DType::kFloat4E2M1FN, narrow[2])
        .add_as("narrow/scale", DType::kFloat8E8M0FNU, narrow[3])
        .mark_incremental("model/table")
        .mark_frozen("model/backbone");
    options.mirror = mirror;
    options.metadata = {{"commit", "9f2c1ab"}};
    options.max_to_keep = 1;
    options.keep_checkpoint_every_n_steps = 5;
    options.keep_best = {{"accuracy", 1, Best::kHighest}};
    options.hold_until_metric = "accuracy";
    options.allow_nan = {"class_means"};
    mapping.transposes = {{"backbone"}};
  }
  StoredTrainer02(const StoredTrainer02&) = delete;
  StoredTrainer02& operator=(const StoredTrainer02&) = delete;

  absl::Status start() {
    TFCKPT_ASSIGN_OR_RETURN(saver, Saver::open(variables, directory + "/model.ckpt", options));
    TFCKPT_ASSIGN_OR_RETURN(resumed, saver->restore_latest());
    step = resumed.step;
    if (step == 0) {
      std::iota(table.begin(), table.end(), 0.0F);
      std::iota(backbone.begin(), backbone.end(), 0.0F);
      narrow = {{{1, 0}, {3, 2}, {5, 7}, {127, 128}}};
    }
    return absl::OkStatus();
  }

  absl::Status train_to(int64_t last) {
    SummaryWriterOptions writing;
    writing.file_system = options.file_system;
    TFCKPT_ASSIGN_OR_RETURN(SummaryWriter writer, SummaryWriter::open(directory, writing));
    TFCKPT_RETURN_IF_ERROR(writer.resume_after(step));
    while (step < last) {
      ++step;
      for (float& value : head) value += 1;
      for (size_t i = 0; i < kRowLength; ++i) table[i] += 1;
      if (step == 2) class_means[1] = NAN;
      if (step == diverges_at) head[1] = NAN;
      TFCKPT_RETURN_IF_ERROR(writer.scalar("head", head[0], step));
      TFCKPT_RETURN_IF_ERROR(writer.flush());
      SaveOptions saving;
      saving.pin = step == 1;
      saving.metrics = {{"loss", head[1]}};
      saving.metadata = {{"epoch", std::to_string(step / 4)}};
      TFCKPT_RETURN_IF_ERROR(saver->save(step, saving).status());
      TFCKPT_RETURN_IF_ERROR(evaluate());
      TFCKPT_RETURN_IF_ERROR(saver->wait());
    }
    return writer.close();
  }

  // The evaluator is one step behind, and finds step 2 the best.
  absl::Status evaluate() const {
    if (step - 1 <= resumed.step) return absl::OkStatus();
    return annotate_checkpoint(directory + "/model.ckpt-" + std::to_string(step - 1),
                               {{{"accuracy", step - 1 == 2 ? 0.75 : 0.5}}},
                               {"checkpoint", options.file_system});
  }

  // In two shards, with the backbone transposed.
  absl::Status export_to(const std::string& folder) const {
    SafetensorsOptions exporting;
    exporting.mapping = mapping;
    exporting.max_shard_bytes = 4096;
    exporting.metadata = options.metadata;
    exporting.file_system = options.file_system;
    return export_safetensors(variables, folder, exporting);
  }

  std::vector<float> table = std::vector<float>(4 * kRowLength);
  std::vector<float> backbone = std::vector<float>(256);
  std::vector<float> head = std::vector<float>(4);
  std::vector<float> class_means = std::vector<float>(2);
  std::array<std::array<uint8_t, 2>, 4> narrow = {};
  int64_t step = 0;
  int64_t diverges_at = -1;

  const std::string directory;
  Variables variables;
  SaverOptions options;
  Mapping mapping = pytorch_names("model");
  std::optional<Saver> saver;
  RestoreReport resumed;
};

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_COMPATIBILITY_STORED_TRAINER_0_2_H_
