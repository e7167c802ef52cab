// Trains an embedding table whose rows are spread over MPI ranks, and resumes on any number:
//
//   mpirun -n 4 example_mpi --dir runs/mpi --steps 20
//   mpirun -n 3 example_mpi --dir runs/mpi --steps 40
//
// The task is to tell from two tokens' vectors whether they belong to one topic.

#include <tfckpt/mpi.h>
#include <tfckpt/tfckpt.h>

#include <cmath>
#include <cstdio>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "common/flags.h"

namespace {

constexpr int64_t kTokens = 1000;
constexpr int64_t kTopics = 10;
constexpr size_t kWidth = 16;
constexpr size_t kPairs = 512;

struct Model {
  Model(int rank, int ranks);
  // Gives the batch's loss.
  float train_one_step();
  // Null for a row that another rank holds.
  float* row(int64_t token);

  const tfckpt::Shape shape = {kTokens, kWidth};
  const tfckpt::Box rows;
  std::vector<float> embedding;  // Only `rows` of it.
  float bias = 0;                // The same on every rank,
  std::mt19937 batches;          // as is this.
};

absl::Status train(const std::string& directory, int64_t steps, int64_t save_every) {
  tfckpt::SaverOptions options;
  TFCKPT_ASSIGN_OR_RETURN(options.group, tfckpt::mpi_group(MPI_COMM_WORLD));
  options.schedule.every_steps = save_every;
  const bool is_chief = options.group->rank() == 0;
  Model model(options.group->rank(), options.group->size());

  tfckpt::Variables variables;
  variables.add_slice("embedding", model.embedding, model.shape, model.rows);
  variables.add("bias", model.bias).add_state("batches", model.batches);

  TFCKPT_ASSIGN_OR_RETURN(auto saver,
                          tfckpt::Saver::open(variables, directory + "/model.ckpt", options));
  TFCKPT_ASSIGN_OR_RETURN(auto resumed, saver.restore_latest());
  if (is_chief) std::printf("%s\n", resumed.to_string().c_str());
  TFCKPT_RETURN_IF_ERROR(saver.stop_on_signals());

  for (int64_t step = resumed.step + 1; step <= steps; ++step) {
    const float loss = model.train_one_step();
    TFCKPT_ASSIGN_OR_RETURN(const bool saving, saver.save_if_due(step));
    if (saving && is_chief)
      std::printf("step %lld: loss %.4f\n", static_cast<long long>(step), loss);
  }
  return resumed.step < steps ? saver.save(steps).status() : absl::OkStatus();
}

Model::Model(int rank, int ranks)
    : rows(tfckpt::Box::part(shape, 0, rank, ranks)),
      embedding(static_cast<size_t>(rows.shape.num_elements())) {
  // Each row has its own seed, so its values do not depend on who holds it.
  for (int64_t token = rows.start[0]; row(token) != nullptr; ++token) {
    std::mt19937 random(static_cast<uint32_t>(token));
    for (size_t i = 0; i < kWidth; ++i)
      row(token)[i] = static_cast<float>(random() % 1001) / 2000 - 0.25F;
  }
}

float* Model::row(int64_t token) {
  const int64_t local = token - rows.start[0];
  if (local < 0 || local >= rows.shape[0]) return nullptr;
  return &embedding[static_cast<size_t>(local) * kWidth];
}

float Model::train_one_step() {
  constexpr float kRate = 0.5F;
  const auto draw = [this](int64_t count) { return static_cast<int64_t>(batches()) % count; };
  std::vector<int64_t> tokens;
  for (size_t pair = 0; pair < kPairs; ++pair) {
    const int64_t first = draw(kTokens);
    const int64_t topic = pair % 2 == 0 ? first % kTopics : draw(kTopics);
    tokens.insert(tokens.end(), {first, draw(kTokens / kTopics) * kTopics + topic});
  }

  // One rank has each vector and the others add zeros, so the sum is exact in any order.
  std::vector<float> vectors(tokens.size() * kWidth);
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (const float* mine = row(tokens[i])) std::copy_n(mine, kWidth, &vectors[i * kWidth]);
  }
  MPI_Allreduce(MPI_IN_PLACE, vectors.data(), static_cast<int>(vectors.size()), MPI_FLOAT, MPI_SUM,
                MPI_COMM_WORLD);

  float loss = 0;
  for (size_t i = 0; i < tokens.size(); i += 2) {
    const float* a = &vectors[i * kWidth];
    const float* b = a + kWidth;
    const float same = tokens[i] % kTopics == tokens[i + 1] % kTopics ? 1 : 0;
    const float guess = 1 / (1 + std::exp(-std::inner_product(a, b, b, bias)));
    loss -= std::log(same > 0 ? guess : 1 - guess) / kPairs;

    const float change = kRate * (same - guess);
    bias += change / kPairs;
    for (const auto& [token, other] : {std::pair(tokens[i], b), std::pair(tokens[i + 1], a)}) {
      float* mine = row(token);
      for (size_t k = 0; mine != nullptr && k < kWidth; ++k) mine[k] += change * other[k];
    }
  }
  return loss;
}

}  // namespace

int main(int argc, char** argv) {
  int level = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  std::string directory;
  int64_t steps = 200;
  int64_t save_every = 10;
  const int result = example::run_main(
      argc, argv,
      "Trains a row-sharded embedding under mpirun, and resumes on any number of ranks.",
      {{"--dir", &directory, "where the checkpoints go; all ranks must share it"},
       {"--steps", &steps, "the global step to train until"},
       {"--save-every", &save_every, "steps between checkpoints", 1}},
      [&] { return train(directory, steps, save_every); });
  MPI_Finalize();
  return result;
}
