// Below the limits, time and memory grow in proportion. Prints what each call takes.

#include <malloc.h>

#include <chrono>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <fstream>
#include <functional>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "faults/process_limits.h"
#include "support/testing.h"
#include "tfckpt/tfckpt.h"

namespace tfckpt::test {
namespace {

struct Cost {
  double cpu_seconds = 0;
  double added_mib = 0;
};
using Costs = std::map<std::string, Cost>;

void measure(const std::string& size, const std::string& name, Costs& costs,
             const std::function<absl::Status()>& work) {
  malloc_trim(0);
  std::ofstream("/proc/self/clear_refs") << "5";  // Resets the peak.
  const int64_t resident = process_status("VmRSS:");
  const std::clock_t cpu = std::clock();
  const auto began = std::chrono::steady_clock::now();
  EXPECT_OK(work()) << name;
  const std::chrono::duration<double> wall = std::chrono::steady_clock::now() - began;
  const Cost& cost =
      costs[name] = {static_cast<double>(std::clock() - cpu) / CLOCKS_PER_SEC,
                     static_cast<double>(process_status("VmHWM:") - resident) / 1024};
  std::printf("%-20s %-18s %7.3f s  %7.3f s CPU  %6.1f MiB\n", size.c_str(), name.c_str(),
              wall.count(), cost.cpu_seconds, cost.added_mib);
}

// Ten times the size would cost a hundred times as much if anything were quadratic.
void expect_in_proportion(const Costs& tenth, const Costs& whole) {
  for (const auto& [name, cost] : whole) {
    EXPECT_LT(cost.cpu_seconds, 30 * tenth.at(name).cpu_seconds + 0.1) << name;
    EXPECT_LT(cost.added_mib, 15 * tenth.at(name).added_mib + 32) << name;
  }
}

void use_tensors(size_t count, Costs& costs) {
  const TempDir folder;
  const std::string size = absl::StrCat(count, " tensors");
  std::vector<int32_t> values(4 * count);
  std::iota(values.begin(), values.end(), 1);
  const std::vector<int32_t> original = values;
  Variables variables;
  measure(size, "bind", costs, [&] {
    for (size_t i = 0; i < count; ++i) {
      variables.add(absl::StrCat("layer", i / 100, "/w", i % 100), &values[4 * i], {4});
    }
    return variables.status();
  });
  ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(variables, folder / "m"));
  measure(size, "save", costs, [&] { return saver.save(1).status(); });
  measure(size, "open", costs, [&] { return CheckpointReader::open(folder.path()).status(); });
  values.assign(values.size(), 0);
  measure(size, "restore", costs, [&] { return saver.restore_latest().status(); });
  EXPECT_TRUE(values == original);
}

TEST(ScaleTest, AMillionTensors) {
  Costs tenth;
  Costs whole;
  use_tensors(100000, tenth);
  use_tensors(1000000, whole);
  expect_in_proportion(tenth, whole);
}

void keep_checkpoints(int count, Costs& costs) {
  const TempDir folder;
  const std::string size = absl::StrCat(count, " checkpoints");
  float weight = 1;
  Variables variables;
  variables.add("w", weight);

  // Copies of one checkpoint, whose names give their steps.
  ASSERT_OK_AND_ASSIGN(CheckpointWriter writer, CheckpointWriter::open(folder / "m-1"));
  ASSERT_OK(writer.add(variables));
  ASSERT_OK(writer.finish());
  CheckpointState state;
  for (int step = 1; step < count; ++step) {
    state.model_checkpoint_path = folder / absl::StrCat("m-", step);
    state.all_model_checkpoint_paths.push_back(state.model_checkpoint_path);
    for (const char* ending : {".index", ".data-00000-of-00001"}) {
      set_file_contents(state.model_checkpoint_path + ending,
                        file_contents(folder / "m-1" + ending));
    }
  }
  ASSERT_OK(update_checkpoint_state(folder.path(), state));

  SaverOptions options;
  options.max_to_keep = count;
  {
    ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(variables, folder / "m", options));
    ASSERT_OK(saver.save(count));
    ASSERT_OK(saver.save(count + 1));
    measure(size, "save, prune one", costs, [&] { return saver.save(count + 2).status(); });
    measure(size, "restore", costs, [&] { return saver.restore_latest().status(); });
  }
  measure(size, "latest", costs, [&] { return latest_checkpoint(folder.path()).status(); });
  measure(size, "list", costs, [&] { return list_checkpoints(folder.path()).status(); });
  EXPECT_EQ(visible_files(folder.path()).size(), 2 * count + 1);

  options.max_to_keep = 1;
  ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(variables, folder / "m", options));
  measure(size, "save, prune all", costs, [&] { return saver.save(count + 3).status(); });
  EXPECT_EQ(visible_files(folder.path()).size(), 3);
}

TEST(ScaleTest, TenThousandKeptCheckpoints) {
  Costs tenth;
  Costs whole;
  keep_checkpoints(1000, tenth);
  keep_checkpoints(10000, whole);
  expect_in_proportion(tenth, whole);
}

TEST(ScaleTest, OneTensorOfFiveGibibytes) {
  const TempDir folder;
  std::vector<uint64_t> large((uint64_t{5} << 30) / sizeof(uint64_t));
  uint64_t* const words = large.data();
  const size_t count = large.size();
  for (size_t i = 0; i < count; ++i) words[i] = i + 1;
  std::string past_it = "stored at an offset above 4 GiB";
  Variables variables;
  variables.add("large", large).add("past_it", past_it);

  Costs costs;
  ASSERT_OK_AND_ASSIGN(Saver saver, Saver::open(variables, folder / "m"));
  measure("5 GiB", "save", costs, [&] { return saver.save(1).status(); });
  std::memset(words, 0, count * sizeof(uint64_t));
  past_it.clear();
  measure("5 GiB", "restore", costs, [&] { return saver.restore_latest().status(); });
  size_t right = 0;
  while (right < count && words[right] == right + 1) ++right;
  EXPECT_EQ(right, count);
  EXPECT_EQ(past_it, "stored at an offset above 4 GiB");
  for (const auto& [name, cost] : costs) EXPECT_LT(cost.added_mib, 64) << name;
}

}  // namespace
}  // namespace tfckpt::test
