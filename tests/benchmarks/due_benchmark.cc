// benchmark_due DIR MIB SECONDS [slow | MIRROR]: runs a loop that keeps every core busy and calls
// save_if_due with the default schedule. due_piece.py works out the slowdown from what it prints.
//
// The first line is the nanoseconds of a call that is not due. Then each step has one: its seconds,
// the call's included; whether it saved; and whether anything was in flight after it.

#include <algorithm>
#include <memory>
#include <mutex>

#include "os/process.h"
#include "tfckpt/saver.h"
#include "tfckpt/status_macros.h"
#include "worker.h"

namespace {

using Clock = std::chrono::steady_clock;

// The real disk, held to the pace of a spinning one: 100 MB/s, and 20 ms for a sync.
class SlowDisk final : public tfckpt::FileSystem {
 public:
  absl::StatusOr<std::unique_ptr<tfckpt::WritableFile>> create(const std::string& path) override {
    TFCKPT_ASSIGN_OR_RETURN(auto file, real_->create(path));
    return std::make_unique<File>(*this, std::move(file));
  }
  absl::Status sync_directory(const std::string& path) override {
    occupy(kSyncTime);
    return real_->sync_directory(path);
  }
  absl::StatusOr<std::unique_ptr<tfckpt::ReadableFile>> open(const std::string& path) override {
    return real_->open(path);
  }
  absl::StatusOr<tfckpt::FileInfo> stat(const std::string& path) override {
    return real_->stat(path);
  }
  absl::StatusOr<std::vector<std::string>> list(const std::string& path) override {
    return real_->list(path);
  }
  absl::Status make_directory(const std::string& path) override {
    return real_->make_directory(path);
  }
  absl::Status rename(const std::string& from, const std::string& to) override {
    return real_->rename(from, to);
  }
  absl::StatusOr<std::unique_ptr<tfckpt::FileLock>> lock(const std::string& path) override {
    return real_->lock(path);
  }
  absl::Status remove(const std::string& path) override { return real_->remove(path); }

 private:
  static constexpr std::chrono::nanoseconds kByteTime{10};
  static constexpr std::chrono::milliseconds kSyncTime{20};

  class File final : public tfckpt::WritableFile {
   public:
    File(SlowDisk& disk, std::unique_ptr<WritableFile> real)
        : disk_(disk), real_(std::move(real)) {}
    absl::StatusOr<size_t> write(uint64_t offset, absl::Span<const uint8_t> data) override {
      disk_.occupy(kByteTime * data.size());
      return real_->write(offset, data);
    }
    absl::Status sync() override {
      disk_.occupy(kSyncTime);
      return real_->sync();
    }
    absl::Status close() override { return real_->close(); }

   private:
    SlowDisk& disk_;
    const std::unique_ptr<WritableFile> real_;
  };

  void occupy(Clock::duration time) {
    const std::lock_guard<std::mutex> one_at_a_time(mutex_);
    std::this_thread::sleep_for(time);
  }

  const std::shared_ptr<FileSystem> real_ = tfckpt::posix_file_system();
  std::mutex mutex_;
};

absl::Status run(const std::string& directory, size_t mib, double seconds, const std::string& how) {
  std::vector<float> weights(mib << 18);
  bench::Contents().add(weights.data(), mib << 20);
  tfckpt::SaverOptions options;
  options.max_to_keep = 2;
  if (how == "slow") {
    options.file_system = std::make_shared<SlowDisk>();
  } else {
    options.mirror = how;
  }
  const tfckpt::Variables variables = tfckpt::Variables().add("weights", weights);
  TFCKPT_ASSIGN_OR_RETURN(auto saver, tfckpt::Saver::open(variables, directory + "/m", options));
  TFCKPT_RETURN_IF_ERROR(saver.restore_latest().status());

  std::ostringstream steps;
  const int cores = tfckpt::os::usable_cores();
  int64_t step = 0;
  for (double total = 0; total < seconds;) {
    absl::StatusOr<bool> saved;
    const double took = bench::seconds_of([&] {
      bench::compute(cores, 80);
      saved = saver.save_if_due(++step);
    });
    TFCKPT_RETURN_IF_ERROR(saved.status());
    const bool in_flight =
        saver.saving() || (!options.mirror.empty() && !saver.mirror_status().caught_up);
    steps << took << ' ' << *saved << ' ' << in_flight << '\n';
    total += took;
  }

  constexpr int kCalls = 1'000'000;
  TFCKPT_RETURN_IF_ERROR(saver.save(++step).status());
  TFCKPT_RETURN_IF_ERROR(saver.wait());
  const double idle = bench::seconds_of([&] {
    for (int i = 0; i < kCalls; ++i) bench::require_ok(saver.save_if_due(++step).status());
  });
  std::cout << 1e9 * idle / kCalls << '\n' << steps.str();
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  bench::require(argc == 4 || argc == 5, "usage: benchmark_due DIR MIB SECONDS [slow | MIRROR]");
  bench::require_ok(
      run(argv[1], std::stoul(argv[2]), std::stod(argv[3]), argc == 5 ? argv[4] : ""));
  return 0;
}
