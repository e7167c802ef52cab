// Runs the fuzz targets without libFuzzer, in any build.

#include <filesystem>
#include <random>
#include <string>

#include "fuzz/fuzz.h"
#include "support/testing.h"

namespace tfckpt::fuzz {
namespace {

void mutate(std::string& input, std::mt19937& random) {
  if (input.empty()) return;
  const size_t at = random() % input.size();
  switch (random() % 8) {
    case 0:
      input.erase(at, 1 + random() % 8);
      break;
    case 1:
      input.insert(at, 1 + random() % 9, '\xff');
      break;
    case 2:
      input.resize(at);
      break;
    case 3:
      input[at] = static_cast<char>(random());
      break;
    default:
      input[at] = static_cast<char>(input[at] ^ (1 << (random() % 8)));
  }
}

TEST(FuzzReplayTest, SeedsAreAcceptedAndTheirMutationsDoNoHarm) {
  const test::LogCapture log;
  for (const Target* target : all_targets()) {
    SCOPED_TRACE(target->name);
    const std::vector<std::string> seeds = target->seeds();
    ASSERT_FALSE(seeds.empty());
    for (size_t i = 0; i < seeds.size(); ++i) EXPECT_TRUE(target->run(seeds[i])) << "seed " << i;

    std::mt19937 random(1);
    int refused = 0;
    for (size_t i = 0; i < 300; ++i) {
      std::string input = seeds[i % seeds.size()];
      for (size_t count = 0; count <= i % 3; ++count) mutate(input, random);
      refused += target->run(input) ? 0 : 1;
    }
    EXPECT_GT(refused, 0) << "the input does not seem to reach a parser";
  }
}

TEST(FuzzReplayTest, FindingsStayMended) {
  const test::LogCapture log;
  for (const Target* target : all_targets()) {
    const auto folder = std::filesystem::path(TFCKPT_FUZZ_FINDINGS) / target->name;
    if (!std::filesystem::exists(folder)) continue;
    for (const auto& finding : std::filesystem::directory_iterator(folder)) {
      // A target aborts if one of its claims fails.
      target->run(test::file_contents(finding.path()));
    }
  }
}

}  // namespace
}  // namespace tfckpt::fuzz
