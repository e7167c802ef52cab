// tfckpt as a trainer uses it: vectors, a Saver and a Restorer.

#include <optional>

#include "base/parallel.h"
#include "os/process.h"
#include "scaled.h"
#include "tfckpt/restorer.h"
#include "tfckpt/safetensors.h"
#include "tfckpt/saver.h"
#include "worker.h"

namespace {

enum class Kind { kNone, kSynchronous, kBackground, kOverlapped };

// A quarter of a second or so.
void compute() { bench::compute(tfckpt::os::usable_cores(), bench::scaled(1000)); }

class Trainer {
 public:
  explicit Trainer(std::vector<bench::Spec> specs)
      : specs_(std::move(specs)), weights_(specs_.size()) {
    for (size_t i = 0; i < specs_.size(); ++i) {
      weights_[i].resize(specs_[i].elements);
      contents_.add(weights_[i].data(), 4 * weights_[i].size());
      variables_.add(specs_[i].name, weights_[i], specs_[i].shape);
    }
  }

  double save(const std::string& directory, tfckpt::OnNan on_nan = tfckpt::OnNan::kKeepLastFinite) {
    tfckpt::SaverOptions options;
    options.on_nan = on_nan;
    auto saver = tfckpt::Saver::open(variables_, directory + "/model", options);
    bench::require_ok(saver.status());
    return bench::seconds_of([&] { bench::require_ok(saver->save(1).status()); });
  }

  double restore(const std::string& directory) {
    return bench::time_restore(contents_, [&] {
      bench::require_ok(tfckpt::Restorer(variables_).restore(directory).status());
    });
  }

  // From a published model, whose values the variables then keep.
  double load_model(const std::string& folder) {
    contents_.spoil();
    const double seconds = bench::seconds_of(
        [&] { bench::require_ok(tfckpt::Restorer(variables_).restore(folder).status()); });
    const tfckpt::CheckpointReader reader = tfckpt::CheckpointReader::open(folder).value();
    for (size_t i = 0; i < specs_.size(); ++i) {
      const auto stored = reader.map_tensor(specs_[i].name);
      bench::require(
          std::memcmp(stored->bytes().data(), weights_[i].data(), stored->bytes().size()) == 0,
          "a load gave wrong values");
    }
    return seconds;
  }

  double export_model(const std::string& directory, std::optional<tfckpt::DType> dtype) {
    tfckpt::SafetensorsOptions options;
    options.float_dtype = dtype;
    return bench::seconds_of(
        [&] { bench::require_ok(tfckpt::export_safetensors(variables_, directory, options)); });
  }

  // The time for which one save holds up a loop that has a whole step to overlap it with.
  double stall(const std::string& directory, Kind kind) {
    tfckpt::Saver& saver = lasting_saver(directory, variables_);
    tfckpt::OverlappedSave copy;
    double seconds = bench::seconds_of([&] { start(saver, kind, copy); });
    compute();
    seconds += bench::seconds_of([&] { copy.before_update(); });
    bench::require_ok(saver.wait());
    return seconds;
  }

  // One period of a loop that saves every ten steps.
  double period(const std::string& directory, Kind kind) {
    tfckpt::Saver& saver = lasting_saver(directory, variables_);
    return bench::seconds_of([&] {
      tfckpt::OverlappedSave copy;
      start(saver, kind, copy);
      for (int step = 0; step < 10; ++step) {
        compute();
        copy.before_update();
      }
      bench::require_ok(saver.wait());
    });
  }

  double save_frozen(const std::string& directory) {
    tfckpt::Variables variables = variables_;
    size_t left = 0;
    for (const bench::Spec& spec : specs_) left += spec.elements;
    left = left * 9 / 10;
    // Slots first, because a weight's name is also a pattern for its slots.
    for (auto spec = specs_.rbegin(); spec != specs_.rend(); ++spec) {
      if (spec->elements > left) continue;
      left -= spec->elements;
      variables.mark_frozen(spec->name);
    }
    return timed_save(lasting_saver(directory, variables));
  }

  // One more step of a run, which leaves pruning and the mirror to go on in the background.
  double save_next(const std::string& directory) {
    return timed_save(lasting_saver(directory, variables_));
  }

  double wait(const std::string& directory) {
    tfckpt::Saver& saver = lasting_saver(directory, variables_);
    return bench::seconds_of([&] { bench::require_ok(saver.wait()); });
  }

  // For the Saver that later commands open.
  double set_mirror(const std::string& url) {
    mirror_ = url;
    return 0;
  }

 private:
  double timed_save(tfckpt::Saver& saver) {
    return bench::seconds_of([&] { bench::require_ok(saver.save(++step_).status()); });
  }

  // The same Saver for as long as the directory is the same.
  tfckpt::Saver& lasting_saver(const std::string& directory, const tfckpt::Variables& variables) {
    if (!saver_ || directory != directory_) {
      tfckpt::SaverOptions options;
      options.max_to_keep = 1;  // So that every save but the first also prunes.
      options.mirror = mirror_;
      auto saver = tfckpt::Saver::open(variables, directory + "/model", options);
      bench::require_ok(saver.status());
      saver_.emplace(*std::move(saver));
      directory_ = directory;
    }
    return *saver_;
  }

  void start(tfckpt::Saver& saver, Kind kind, tfckpt::OverlappedSave& copy) {
    if (kind == Kind::kSynchronous) bench::require_ok(saver.save(++step_).status());
    if (kind == Kind::kBackground) bench::require_ok(saver.save_async(++step_));
    if (kind != Kind::kOverlapped) return;
    auto started = saver.save_overlapped(++step_);
    bench::require_ok(started.status());
    copy = *std::move(started);
  }

  const std::vector<bench::Spec> specs_;
  std::vector<std::vector<float>> weights_;
  bench::Contents contents_;
  tfckpt::Variables variables_;
  std::optional<tfckpt::Saver> saver_;
  std::string directory_;
  std::string mirror_;
  int64_t step_ = 0;
};

}  // namespace

int main(int argc, char** argv) {
  Trainer trainer(bench::read_workload(argc, argv));
  return bench::serve({
      {"save", [&](auto& path) { return trainer.save(path); }},
      {"save-unguarded", [&](auto& path) { return trainer.save(path, tfckpt::OnNan::kIgnore); }},
      {"restore", [&](auto& path) { return trainer.restore(path); }},
      {"load-model", [&](auto& path) { return trainer.load_model(path); }},
      {"export", [&](auto& path) { return trainer.export_model(path, std::nullopt); }},
      {"export-bfloat16",
       [&](auto& path) { return trainer.export_model(path, tfckpt::DType::kBFloat16); }},
      {"save-next", [&](auto& path) { return trainer.save_next(path); }},
      {"mirror", [&](auto& url) { return trainer.set_mirror(url); }},
      {"wait", [&](auto& path) { return trainer.wait(path); }},
      {"save-frozen", [&](auto& path) { return trainer.save_frozen(path); }},
      {"stall", [&](auto& path) { return trainer.stall(path, Kind::kBackground); }},
      {"stall-overlapped", [&](auto& path) { return trainer.stall(path, Kind::kOverlapped); }},
      {"loop-none", [&](auto& path) { return trainer.period(path, Kind::kNone); }},
      {"loop-save", [&](auto& path) { return trainer.period(path, Kind::kSynchronous); }},
      {"loop-save_async", [&](auto& path) { return trainer.period(path, Kind::kBackground); }},
      {"loop-save_overlapped", [&](auto& path) { return trainer.period(path, Kind::kOverlapped); }},
  });
}
