// A V1 checkpoint, in one file or in two. We write none, so the seeds are TensorFlow's.

#include <memory>
#include <string>
#include <vector>

#include "fuzz/checkpoints.h"
#include "fuzz/fuzz.h"
#include "support/testing.h"

namespace tfckpt::fuzz {
namespace {

constexpr std::string_view kV1Divider = "<shard>";

std::vector<std::string> v1_seeds() {
  const auto file = [](const char* name) {
    return test::file_contents(test::data_path("tensorflow/") + name);
  };
  return {file("v1_single/model"), file("v1_partitioned/model"), file("v1_snappy/model"),
          file("tf1_1_v1/model.ckpt-42"),
          file("v1_partitioned_sharded/model-00000-of-00002") + std::string(kV1Divider) +
              file("v1_partitioned_sharded/model-00001-of-00002")};
}

bool fuzz_v1(std::string_view input) {
  const auto fs = std::make_shared<test::SimulatedFileSystem>();
  const size_t divider = input.find(kV1Divider);
  if (divider == std::string_view::npos) {
    fs->put("/m", repair_table(input));
    return read_in_every_way(fs, "/m");
  }
  fs->put("/m-00000-of-00002", repair_table(input.substr(0, divider)));
  fs->put("/m-00001-of-00002", repair_table(input.substr(divider + kV1Divider.size())));
  return read_in_every_way(fs, "/m-00000-of-00002");
}

const Target kV1Target("v1", v1_seeds, fuzz_v1);

}  // namespace
}  // namespace tfckpt::fuzz
