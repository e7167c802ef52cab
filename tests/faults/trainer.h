// A training job in miniature, whose values tell which save they came from.

#ifndef TFCKPT_TESTS_FAULTS_TRAINER_H_
#define TFCKPT_TESTS_FAULTS_TRAINER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tfckpt/file_system.h"
#include "tfckpt/saver.h"
#include "tfckpt/variables.h"

namespace tfckpt::test {

// Every promise has to hold on each of these.
enum class SavePath { kSync, kAsync, kSmallBudget, kOverlapped, kFrozen, kIncremental };
inline constexpr SavePath kSavePaths[] = {SavePath::kSync,        SavePath::kAsync,
                                          SavePath::kSmallBudget, SavePath::kOverlapped,
                                          SavePath::kFrozen,      SavePath::kIncremental};
std::string name_of(SavePath path);

// Whether to run the long form of a test, as the label `full` does.
bool exhaustive();

// A version is a step, and one apostrophe for each earlier attempt at it: "3", "3'".
std::string version_name(int64_t step, int attempt = 0);

class Model {
 public:
  // Weights of this size are three units of an incremental table, of which a step changes one.
  static constexpr size_t kTableBytes = 2100;

  // `weight_bytes` is at most 4 MiB.
  explicit Model(size_t weight_bytes);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  Variables& variables() { return variables_; }
  // "backbone" changes with the attempt only, so it can be frozen.
  void set(int64_t step, int attempt);
  // Changes every value, to those of no version.
  void scribble();
  // What was set or restored, or "mixture" unless every byte agrees.
  std::string version() const;

 private:
  std::vector<uint8_t> weights_of(const std::string& version) const;

  std::vector<uint8_t> backbone_;
  std::vector<uint8_t> weights_;
  std::string version_;
  Variables variables_;
};

// Reads the checkpoint at `path` in full, and gives its Model::version().
absl::StatusOr<std::string> stored_version(const std::shared_ptr<FileSystem>& fs,
                                           const std::string& path);

class Trainer {
 public:
  // The weights are as small as `path` allows, if `weight_bytes` is 0.
  Trainer(std::shared_ptr<FileSystem> fs, std::string prefix, SavePath path = SavePath::kSync,
          size_t weight_bytes = 0);

  // Starts as a new process does: opens a Saver with `options`, and resumes.
  absl::StatusOr<RestoreReport> start();
  // Only opens it.
  absl::Status open();
  void stop() { saver_.reset(); }

  // Sets the model to this version and saves it, changing the variables as early as the
  // save path allows. Returns when the save has committed or failed.
  absl::Status save(int64_t step, int attempt = 0, const SaveOptions& save_options = {});
  // Saves each step from `first` to `last`.
  absl::Status train(int64_t first, int64_t last);

  std::string prefix(int64_t step) const { return prefix_ + "-" + std::to_string(step); }
  bool running() const { return saver_.has_value(); }
  Saver& saver() { return *saver_; }
  Model& model() { return model_; }

  SaverOptions options;

 private:
  std::string prefix_;
  SavePath path_;
  Model model_;
  std::optional<Saver> saver_;
};

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_FAULTS_TRAINER_H_
