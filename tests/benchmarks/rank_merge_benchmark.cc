// benchmark_rank_merge DIRECTORY
//
// Times rank 0's own work in a save by many ranks, each with one slice of 1,000 tensors. The
// other ranks are simulated by their messages and by empty data files.

#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <string>
#include <utility>
#include <vector>

#include "publish/removal.h"
#include "saver/context.h"
#include "saver/ranks/rank_messages.h"
#include "saver/ranks/rank_plan.h"
#include "scaled.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

const int kTensors = bench::scaled(1000);
constexpr size_t kRounds = 3;

struct Simulated {
  std::vector<std::string> manifests;
  std::vector<std::string> parts;
};

absl::StatusOr<Simulated> simulate(SaverContext& context, const PreparedSave& save, int ranks) {
  Simulated messages;
  for (int rank = 0; rank < ranks; ++rank) {
    std::vector<TensorView> views(static_cast<size_t>(kTensors));
    Part part;
    part.shards = {context.directory.path_of(save.files.to_write[static_cast<size_t>(rank)])};
    TFCKPT_RETURN_IF_ERROR(context.directory.fs->create(part.shards[0]).status());
    for (size_t i = 0; i < views.size(); ++i) {
      TensorView& view = views[i];
      view.name = "model/layer_" + std::to_string(i) + "/kernel";
      view.dtype = DType::kFloat32;
      view.shape = {ranks * 16, 1024};
      view.box = Box::part(view.shape, 0, rank, ranks);
      part.pieces.push_back({view.name, view.dtype, view.shape, view.box, 0, i << 16, 1 << 16, 1});
    }
    TFCKPT_ASSIGN_OR_RETURN(const Manifest manifest, make_manifest(save.name, views, false));
    messages.manifests.push_back(encode_message(manifest));
    messages.parts.push_back(encode_message(part));
  }
  return messages;
}

template <typename Message>
absl::StatusOr<std::vector<Message>> decode_all(std::vector<std::string>& messages) {
  std::vector<Message> decoded;
  for (std::string& message : messages) {
    TFCKPT_ASSIGN_OR_RETURN(decoded.emplace_back(),
                            decode_message<Message>(std::exchange(message, {})));
  }
  return decoded;
}

// Seconds to plan, and to merge and commit.
absl::StatusOr<std::array<double, 2>> time_save(SaverContext& context, int64_t step, int ranks) {
  using Clock = std::chrono::steady_clock;
  TFCKPT_ASSIGN_OR_RETURN(const PreparedSave save,
                          context.store->prepare(context.name_of(step), ranks));
  TFCKPT_ASSIGN_OR_RETURN(Simulated messages, simulate(context, save, ranks));

  const Clock::time_point start = Clock::now();
  {
    TFCKPT_ASSIGN_OR_RETURN(const auto manifests, decode_all<Manifest>(messages.manifests));
    TFCKPT_RETURN_IF_ERROR(plan_writes(manifests).status());
  }
  const Clock::time_point planned = Clock::now();
  TFCKPT_ASSIGN_OR_RETURN(auto parts, decode_all<Part>(messages.parts));
  TFCKPT_RETURN_IF_ERROR(context.store->commit(
      save, {step, {}, false},
      {merge_parts(std::move(parts), context.directory.path), save.files.shard_count, {}}));
  return std::array{std::chrono::duration<double>(planned - start).count(),
                    std::chrono::duration<double>(Clock::now() - planned).count()};
}

absl::Status measure(const std::string& directory) {
  SaverOptions options;
  options.max_to_keep = 0;
  TFCKPT_ASSIGN_OR_RETURN(SaverContext context, SaverContext::open({}, directory + "/m", options));
  std::puts("ranks  plan (s)  merge and commit (s)  us per slice  index (MB)  peak memory (MB)");
  int64_t step = 0;
  for (const int ranks : {64, 256, 1024}) {
    std::array<std::array<double, kRounds>, 2> seconds = {};
    FileInfo index;
    for (size_t round = 0; round < kRounds; ++round) {
      TFCKPT_ASSIGN_OR_RETURN(const auto times, time_save(context, ++step, ranks));
      for (size_t i = 0; i < 2; ++i) seconds[i][round] = times[i];
      const std::string prefix = context.directory.path_of(context.name_of(step));
      TFCKPT_ASSIGN_OR_RETURN(index, context.directory.fs->stat(prefix + ".index"));
      TFCKPT_RETURN_IF_ERROR(
          delete_checkpoints(*context.directory.fs, context.directory.path, {context.name_of(step)})
              .status());
    }
    for (auto& times : seconds) std::sort(times.begin(), times.end());
    const double plan = seconds[0][kRounds / 2];
    const double commit = seconds[1][kRounds / 2];
    rusage usage = {};
    getrusage(RUSAGE_SELF, &usage);
    std::printf("%5d  %8.3f  %20.3f  %12.2f  %10.1f  %16.0f\n", ranks, plan, commit,
                (plan + commit) * 1e6 / (ranks * kTensors), static_cast<double>(index.size) / 1e6,
                static_cast<double>(usage.ru_maxrss) / 1e3);
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace tfckpt::internal

int main(int argc, char** argv) {
  const absl::Status status = argc == 2
                                  ? tfckpt::internal::measure(argv[1])
                                  : absl::InvalidArgumentError("name a new directory to save in");
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
