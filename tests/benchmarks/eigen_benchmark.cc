// benchmark_eigen DIR [LABEL]: saves and restores of column-major matrices, beside the same in
// row-major order. DIR must not exist, and is removed afterwards. LABEL chooses one line.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "adapter_timing.h"
#include "scaled.h"
#include "tfckpt/eigen.h"
#include "tfckpt/saver.h"

namespace tfckpt::benchmarks {
namespace {

using Shapes = std::vector<std::vector<int64_t>>;

template <int kOrder>
struct Model {
  explicit Model(const Shapes& shapes) {
    std::minstd_rand random(1);
    matrices.reserve(shapes.size());
    for (const std::vector<int64_t>& full_size : shapes) {
      const std::vector<int64_t> shape = bench::scaled_shape(full_size);
      auto& matrix = matrices.emplace_back(shape[0], shape.size() > 1 ? shape[1] : 1);
      std::generate_n(matrix.data(), matrix.size(), [&] { return static_cast<float>(random()); });
      variables.add(std::to_string(matrices.size()), matrix);
    }
  }

  std::vector<Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, kOrder>> matrices;
  Variables variables;
};

absl::Status compare(const std::string& directory, const char* label, const Shapes& shapes) {
  const Model<Eigen::RowMajor> by_rows(shapes);
  const Model<Eigen::ColMajor> by_columns(shapes);
  SaverOptions options;
  options.max_to_keep = 1;
  TFCKPT_ASSIGN_OR_RETURN(Saver rows, Saver::open(by_rows.variables, directory + "/r/m", options));
  TFCKPT_ASSIGN_OR_RETURN(Saver columns,
                          Saver::open(by_columns.variables, directory + "/c/m", options));
  int64_t step = 0;
  TFCKPT_ASSIGN_OR_RETURN(const auto save,
                          median_seconds({[&] { return rows.save(++step).status(); },
                                          [&] { return columns.save(++step).status(); }}));
  // A save leaves its files out of the page cache, and so does a restore that finds them so.
  const std::vector<std::function<absl::Status()>> restores = {
      [&] { return rows.restore_latest().status(); },
      [&] { return columns.restore_latest().status(); }};
  TFCKPT_ASSIGN_OR_RETURN(const auto cold, median_seconds(restores));
  read_into_cache(directory);
  TFCKPT_ASSIGN_OR_RETURN(const auto warm, median_seconds(restores));
  const auto wait = [&] {
    TFCKPT_RETURN_IF_ERROR(rows.wait());
    return columns.wait();
  };
  TFCKPT_ASSIGN_OR_RETURN(const auto stall,
                          median_seconds({[&] { return rows.save_async(++step); },
                                          [&] { return columns.save_async(++step); }},
                                         wait));
  absl::PrintF("%-14s", label);
  for (const std::vector<double>& seconds : {save, warm, cold, stall}) {
    absl::PrintF("  %7.3f %7.3f %5.2f", seconds[0], seconds[1], seconds[1] / seconds[0]);
  }
  absl::PrintF("\n");
  return absl::OkStatus();
}

}  // namespace
}  // namespace tfckpt::benchmarks

int main(int argc, char** argv) {
  namespace benchmarks = tfckpt::benchmarks;
  if (argc < 2 || argc > 3 || std::filesystem::exists(argv[1])) {
    std::cerr << "usage: benchmark_eigen DIR [LABEL], where DIR does not exist yet\n";
    return 2;
  }
  absl::PrintF("Seconds by rows, by columns, and their ratio\n%14s%23s%23s%23s%23s\n", "",
               "durable save", "warm restore", "cold restore", "stall of save_async");
  for (const auto& [label, shapes] : std::vector<std::pair<const char*, benchmarks::Shapes>>{
           {"GPT-2 weights", benchmarks::gpt2_parameter_shapes()},
           {"8000 x 8000", {{8000, 8000}}},
           {"8192 x 8192", {{8192, 8192}}},
           {"16384 x 16384", {{16384, 16384}}},
           {"50257 x 768", {{50257, 768}}},
           {"768 x 50257", {{768, 50257}}},
           {"256 x 500000", {{256, 500000}}},
           {"16 x 4000000", {{16, 4000000}}},
           {"3 x 20000000", {{3, 20000000}}}}) {
    if (argc == 3 && std::string(argv[2]) != label) continue;
    const absl::Status status = benchmarks::compare(argv[1], label, shapes);
    std::filesystem::remove_all(argv[1]);
    if (!status.ok()) {
      std::cerr << status << "\n";
      return 1;
    }
  }
  return 0;
}
