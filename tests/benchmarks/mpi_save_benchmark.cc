// mpirun -n 4 benchmark_mpi_save DIRECTORY
//
// Times a durable save of GPT-2 small with two Adam slots: by all ranks, each with its share of
// every tensor's rows, and by rank 0 alone while the others sleep. The two take turns.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <deque>
#include <filesystem>
#include <random>
#include <string>
#include <vector>

#include "scaled.h"
#include "tfckpt/mpi.h"
#include "tfckpt/tfckpt.h"

namespace {

using tfckpt::Shape;

constexpr int kRounds = 5;

std::vector<Shape> gpt2_shapes() {
  const int kWidth = bench::scaled(768);
  std::vector<Shape> weights = {{50257, kWidth}, {1024, kWidth}, {kWidth}, {kWidth}};
  for (int layer = 0; layer < 12; ++layer) {
    for (const auto& [in, out] : {std::pair(1, 3), {1, 1}, {1, 4}, {4, 1}}) {
      weights.insert(weights.end(), {{in * kWidth, out * kWidth}, {out * kWidth}, {kWidth}});
    }
  }
  std::vector<Shape> with_slots;
  for (const Shape& shape : weights) with_slots.insert(with_slots.end(), 3, shape);
  return with_slots;
}

struct Share {
  Share(int rank, int ranks) {
    std::minstd_rand random(static_cast<uint32_t>(rank) + 1);
    for (const Shape& shape : gpt2_shapes()) {
      const tfckpt::Box box = tfckpt::Box::part(shape, 0, rank, ranks);
      auto& values = tensors.emplace_back(static_cast<size_t>(box.shape.num_elements()));
      for (float& value : values) value = static_cast<float>(random());
      variables.add_slice("t" + std::to_string(tensors.size()), values, shape, box);
    }
  }

  std::deque<std::vector<float>> tensors;
  tfckpt::Variables variables;
};

// remove_checkpoint() would refuse while the Saver runs.
void free_space_of(const std::filesystem::path& prefix) {
  for (const auto& file : std::filesystem::directory_iterator(prefix.parent_path())) {
    if (file.path().stem() == prefix.filename()) std::filesystem::remove(file);
  }
}

absl::Status compare(const std::string& directory) {
  tfckpt::SaverOptions options;
  options.max_to_keep = 0;  // Deleting is left out of the times.
  std::optional<Share> whole;
  std::optional<tfckpt::Saver> alone;
  TFCKPT_ASSIGN_OR_RETURN(const auto group, tfckpt::mpi_group(MPI_COMM_WORLD));
  if (group->rank() == 0) {
    TFCKPT_ASSIGN_OR_RETURN(
        alone, tfckpt::Saver::open(whole.emplace(0, 1).variables, directory + "/one/m", options));
  }
  options.group = group;
  const Share share(group->rank(), group->size());
  TFCKPT_ASSIGN_OR_RETURN(auto together,
                          tfckpt::Saver::open(share.variables, directory + "/all/m", options));

  std::vector<double> seconds[2];
  for (int round = 0; round < 2 * kRounds; ++round) {
    TFCKPT_RETURN_IF_ERROR(group->broadcast("").status());
    tfckpt::Saver* saver = round % 2 == 1 ? &together : alone ? &*alone : nullptr;
    if (saver == nullptr) continue;
    TFCKPT_ASSIGN_OR_RETURN(const std::string prefix, saver->save(round));
    seconds[round % 2].push_back(saver->last_save()->stats.elapsed.count());
    if (group->rank() == 0) free_space_of(prefix);
  }
  if (group->rank() != 0) return absl::OkStatus();
  for (std::vector<double>& times : seconds) std::sort(times.begin(), times.end());
  const double one = seconds[0][kRounds / 2];
  const double all = seconds[1][kRounds / 2];
  std::printf("%.2f GB, medians of %d: 1 process %.3f s, %d ranks %.3f s, ratio %.2f\n",
              static_cast<double>(together.last_save()->stats.bytes) / 1e9, kRounds, one,
              group->size(), all, all / one);
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  int level = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  const absl::Status status =
      argc == 2 ? compare(argv[1]) : absl::InvalidArgumentError("name a new directory to save in");
  if (!status.ok()) {
    std::fprintf(stderr, "%s\n", status.ToString().c_str());
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
}
