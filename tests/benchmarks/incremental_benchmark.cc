// benchmark_incremental DIR [ring | sparse | every | growing]...
//
// What mark_incremental saves on a table of 1 GiB: the means of 30 saves, against full saves of the
// same table between them. `growing` is the stall of background saves of a resizable vector.

#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <iostream>
#include <numeric>
#include <optional>
#include <random>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "adapter_timing.h"
#include "base/crc32c.h"
#include "base/parallel.h"
#include "scaled.h"
#include "tfckpt/tfckpt.h"

namespace {

const size_t kRows = bench::scaled(size_t{1} << 20);
constexpr size_t kWidth = 256;
constexpr size_t kSliceOfWork = size_t{1} << 20;
constexpr int kSaves = 30;

class Mean {
 public:
  void add(double value) {
    sum_ += value;
    ++count_;
  }

  // Adds the milliseconds that `action` takes.
  template <typename Action>
  absl::Status time(const Action& action) {
    const auto start = std::chrono::steady_clock::now();
    TFCKPT_RETURN_IF_ERROR(action());
    add(std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
            .count());
    return absl::OkStatus();
  }

  double get() const { return sum_ / count_; }

 private:
  double sum_ = 0;
  int count_ = 0;
};

// Calls work(first, count) for all the elements, on the threads that the library would use.
template <typename Work>
absl::Status on_all_threads(size_t size, const Work& work) {
  return tfckpt::internal::parallel_for(
      (size + kSliceOfWork - 1) / kSliceOfWork, tfckpt::internal::compute_threads(0),
      [&](size_t i, int /*worker*/) {
        work(i * kSliceOfWork, std::min(kSliceOfWork, size - i * kSliceOfWork));
        return absl::OkStatus();
      });
}

double allocated_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
}

// One run, of which only the newest checkpoint stays.
struct TimedRun {
  absl::Status open(std::vector<float>& table, const std::string& path, bool incremental) {
    directory = path;
    std::filesystem::remove_all(directory);
    variables.add("table", table, {kRows, kWidth});
    if (incremental) variables.mark_incremental("table");
    TFCKPT_ASSIGN_OR_RETURN(saver, tfckpt::Saver::open(variables, directory + "/m"));
    TFCKPT_ASSIGN_OR_RETURN(newest, saver->save(0));
    return absl::OkStatus();
  }

  absl::Status save_and_restore(int step) {
    TFCKPT_RETURN_IF_ERROR(saving.time([&] { return saver->save(step).status(); }));
    const tfckpt::SaveReport report = saver->last_save().value();
    written.add(static_cast<double>(report.stats.bytes_written +
                                    std::filesystem::file_size(report.prefix + ".index")));
    const std::string older = std::exchange(newest, report.prefix) + ".";
    for (const auto& file : std::filesystem::directory_iterator(directory)) {
      if (file.path().string().rfind(older, 0) == 0) std::filesystem::remove(file.path());
    }
    tfckpt::benchmarks::read_into_cache(directory);
    return restoring.time([&] { return tfckpt::Restorer(variables).restore(newest).status(); });
  }

  std::string directory;
  std::string newest;
  tfckpt::Variables variables;
  std::optional<tfckpt::Saver> saver;
  Mean saving;
  Mean restoring;
  Mean written;
};

absl::Status measure_workload(const std::string& directory, const std::string& workload) {
  std::vector<float> table(kRows * kWidth);
  std::iota(table.begin(), table.end(), 0.0F);
  TimedRun full;
  TimedRun incremental;
  TFCKPT_RETURN_IF_ERROR(full.open(table, directory + "/full", false));
  TFCKPT_RETURN_IF_ERROR(incremental.open(table, directory + "/incremental", true));

  std::mt19937_64 random(1);
  Mean pass;
  size_t next = 0;
  for (int step = 1; step <= kSaves; ++step) {
    for (size_t i = 0; i < (workload == "every" ? kRows : kRows / 100); ++i) {
      const size_t row = (workload == "sparse" ? random() : next++) % kRows;
      table[row * kWidth] = static_cast<float>(-step);
    }
    TFCKPT_RETURN_IF_ERROR(incremental.save_and_restore(step));
    if (step % 3 != 2) continue;
    TFCKPT_RETURN_IF_ERROR(full.save_and_restore(step));
    TFCKPT_RETURN_IF_ERROR(pass.time([&] {
      return on_all_threads(table.size(), [&](size_t first, size_t count) {
        tfckpt::internal::crc32c_extend(0, &table[first], count * sizeof(float));
      });
    }));
  }
  absl::PrintF(
      "%-7s bytes %5.1f%% | save %5.1f ms, full %5.1f ms: %.2fx as fast, %.2f passes of %.1f ms | "
      "warm restore %5.1f ms, full %5.1f ms: %.2fx\n",
      workload, 100 * incremental.written.get() / full.written.get(), incremental.saving.get(),
      full.saving.get(), full.saving.get() / incremental.saving.get(),
      incremental.saving.get() / pass.get(), pass.get(), incremental.restoring.get(),
      full.restoring.get(), incremental.restoring.get() / full.restoring.get());
  const double with_hashes = allocated_bytes();
  incremental.saver.reset();
  absl::PrintF(
      "hashes of %s: %.2f%% of the table\n", workload,
      100 * (with_hashes - allocated_bytes()) / static_cast<double>(sizeof(float) * table.size()));
  std::filesystem::remove_all(full.directory);
  std::filesystem::remove_all(incremental.directory);
  return absl::OkStatus();
}

// The vector grows by 1% before each save.
absl::Status measure_growing(const std::string& directory) {
  std::vector<float> copy(kRows * kWidth * 11 / 10, 1);
  for (const std::string kind : {"save_async", "save_async, incremental", "save_overlapped",
                                 "save_overlapped, mark_capture_later"}) {
    std::vector<float> table = copy;
    table.resize(kRows * kWidth);
    tfckpt::Variables variables;
    variables.add_resizable("table", table, {kWidth});
    if (kind == "save_async, incremental") variables.mark_incremental("table");
    if (kind == "save_overlapped, mark_capture_later") variables.mark_capture_later("table");
    tfckpt::SaverOptions options;
    options.max_to_keep = 1;
    std::filesystem::remove_all(directory + "/growing");
    TFCKPT_ASSIGN_OR_RETURN(auto saver,
                            tfckpt::Saver::open(variables, directory + "/growing/m", options));
    Mean first;
    Mean stall;
    Mean copying;
    for (int step = 0; step <= 6; ++step) {
      table.resize(table.size() + kRows / 100 * kWidth, 2);
      tfckpt::OverlappedSave overlapped;
      TFCKPT_RETURN_IF_ERROR((step == 0 ? first : stall).time([&]() -> absl::Status {
        if (kind.rfind("save_async", 0) == 0) return saver.save_async(step);
        TFCKPT_ASSIGN_OR_RETURN(overlapped, saver.save_overlapped(step));
        return absl::OkStatus();
      }));
      TFCKPT_RETURN_IF_ERROR(saver.wait());
      TFCKPT_RETURN_IF_ERROR(copying.time([&] {
        return on_all_threads(table.size(), [&](size_t at, size_t count) {
          std::memcpy(&copy[at], &table[at], count * sizeof(float));
        });
      }));
    }
    absl::PrintF("growing %-36s stall %5.1f ms: %.2f copies of %.1f ms\n", kind, stall.get(),
                 stall.get() / copying.get(), copying.get());
  }
  std::filesystem::remove_all(directory + "/growing");
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  const std::vector<std::string> all = {"ring", "sparse", "every", "growing"};
  const std::vector<std::string> pieces =
      argc > 2 ? std::vector<std::string>(argv + 2, argv + argc) : all;
  for (const std::string& piece : pieces) {
    if (argc < 2 || std::find(all.begin(), all.end(), piece) == all.end()) {
      std::cerr << "usage: benchmark_incremental DIR [ring | sparse | every | growing]...\n";
      return 2;
    }
    const absl::Status status =
        piece == "growing" ? measure_growing(argv[1]) : measure_workload(argv[1], piece);
    if (!status.ok()) {
      std::cerr << status << '\n';
      return 1;
    }
  }
  std::error_code not_empty;
  std::filesystem::remove(argv[1], not_empty);
  return 0;
}
