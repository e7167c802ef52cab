// benchmark_transforms DIR: the time and peak memory of restoring a 1 GiB table through a cast or
// a transform, and the speed of the conversions. DIR must not exist, and is removed afterwards.

#include <filesystem>
#include <fstream>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "adapter_timing.h"
#include "scaled.h"
#include "tfckpt/cast.h"
#include "tfckpt/restorer.h"
#include "tfckpt/saver.h"
#include "tfckpt/strided.h"

namespace tfckpt::benchmarks {
namespace {

const int64_t kRows = bench::scaled(1 << 20);
constexpr int64_t kColumns = 256;
const int64_t kGrownRows = kRows + 1024;

// A figure of /proc/self/status, in MiB.
double memory_figure(const std::string& name) {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != name;) continue;
  double kib = 0;
  status >> kib;
  return kib / 1024;
}

absl::Status time_restores(const std::string& directory, const std::vector<float>& memory) {
  const auto table = [&](DType dtype, const Shape& shape) {
    const Strided layout{dtype, shape, {}, memory.data()};
    return Variables().add(strided_source("table", [layout] { return layout; }));
  };
  const Variables plain = table(DType::kFloat32, {kRows, kColumns});
  TFCKPT_ASSIGN_OR_RETURN(Saver saver, Saver::open(plain, directory + "/m"));
  TFCKPT_ASSIGN_OR_RETURN(const std::string prefix, saver.save(1));
  read_into_cache(directory);

  struct Case {
    const char* label;
    DType dtype;
    Shape shape;
    Transform transform;
  };
  absl::PrintF("%-32s %8s %12s %10s\n", "Warm restore of 1 GiB", "seconds", "times plain",
               "added MiB");
  for (const Case& one : std::vector<Case>{
           {"as stored", DType::kFloat32, {kRows, kColumns}, nullptr},
           {"to bfloat16", DType::kBFloat16, {kRows, kColumns}, nullptr},
           {"copy_overlap(), more rows", DType::kFloat32, {kGrownRows, kColumns}, copy_overlap()},
           {"copy_overlap(), to bfloat16", DType::kBFloat16, {kGrownRows, 320}, copy_overlap()},
           {"transpose()", DType::kFloat32, {kColumns, kRows}, transpose()},
           {"transpose(), to bfloat16", DType::kBFloat16, {kColumns, kRows}, transpose()}}) {
    RestoreOptions options;
    options.cast_floats = true;
    if (one.transform) options.transforms = {{"table", one.transform}};
    const Restorer restorer(table(one.dtype, one.shape), options);
    std::ofstream("/proc/self/clear_refs") << "5";  // Forgets the peak.
    const double before = memory_figure("VmRSS:");
    TFCKPT_ASSIGN_OR_RETURN(
        const auto seconds,
        median_seconds({[&] { return Restorer(plain).restore(prefix).status(); },
                        [&] { return restorer.restore(prefix).status(); }}));
    absl::PrintF("%-32s %8.3f %12.2f %10.0f\n", one.label, seconds[1], seconds[1] / seconds[0],
                 memory_figure("VmHWM:") - before);
  }
  return absl::OkStatus();
}

// As a transfer does it: from memory into a buffer that stays in the cache.
absl::Status time_casts(const std::vector<float>& memory) {
  const size_t kCount = bench::scaled(size_t{1} << 26);
  constexpr size_t kStep = size_t{1} << 15;
  std::vector<double> out(kStep);
  const auto pass = [&](DType from, DType to) {
    const auto* const in = reinterpret_cast<const uint8_t*>(memory.data());
    for (size_t i = 0; i < kCount; i += kStep) {
      TFCKPT_RETURN_IF_ERROR(cast_elements(from, in + i * dtype_size(from), to, out.data(), kStep));
    }
    return absl::OkStatus();
  };
  absl::PrintF("\n%-32s %8s %12s\n", "Conversion on one thread", "G/s", "times a copy");
  for (const auto& pair :
       std::vector<std::pair<DType, DType>>{{DType::kFloat32, DType::kBFloat16},
                                            {DType::kFloat32, DType::kFloat16},
                                            {DType::kBFloat16, DType::kFloat32},
                                            {DType::kFloat16, DType::kFloat32},
                                            {DType::kBFloat16, DType::kFloat16},
                                            {DType::kFloat64, DType::kFloat32},
                                            {DType::kFloat64, DType::kBFloat16}}) {
    const DType wider = dtype_size(pair.first) > dtype_size(pair.second) ? pair.first : pair.second;
    TFCKPT_ASSIGN_OR_RETURN(const auto seconds,
                            median_seconds({[&] { return pass(wider, wider); },
                                            [&] { return pass(pair.first, pair.second); }}));
    absl::PrintF("%-8s to %-20s %8.2f %12.2f\n", dtype_name(pair.first), dtype_name(pair.second),
                 static_cast<double>(kCount) / seconds[1] / 1e9, seconds[1] / seconds[0]);
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace tfckpt::benchmarks

int main(int argc, char** argv) {
  namespace benchmarks = tfckpt::benchmarks;
  if (argc != 2 || std::filesystem::exists(argv[1])) {
    std::cerr << "usage: benchmark_transforms DIR, where DIR does not exist yet\n";
    return 2;
  }
  std::vector<float> memory(static_cast<size_t>(benchmarks::kGrownRows * benchmarks::kColumns));
  std::minstd_rand random(1);
  for (float& value : memory) value = static_cast<float>(random());
  absl::Status status = benchmarks::time_restores(argv[1], memory);
  std::filesystem::remove_all(argv[1]);
  if (status.ok()) status = benchmarks::time_casts(memory);
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
