// Runs the fuzz targets without libFuzzer, in any build.

#include <algorithm>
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
  ASSERT_FALSE(all_targets().empty());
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

// Goes by the folders, so that findings cannot drop out unnoticed when their target is renamed.
TEST(FuzzReplayTest, FindingsStayMended) {
  const test::LogCapture log;
  const std::filesystem::path findings = TFCKPT_FUZZ_FINDINGS;
  ASSERT_TRUE(std::filesystem::is_directory(findings)) << findings;
  ASSERT_FALSE(std::filesystem::is_empty(findings)) << findings;
  for (const auto& folder : std::filesystem::directory_iterator(findings)) {
    SCOPED_TRACE(folder.path());
    const auto target =
        std::find_if(all_targets().begin(), all_targets().end(),
                     [&](const Target* each) { return folder.path().filename() == each->name; });
    ASSERT_NE(target, all_targets().end()) << "no target has this folder's name";
    ASSERT_FALSE(std::filesystem::is_empty(folder));
    for (const auto& finding : std::filesystem::directory_iterator(folder)) {
      const std::string input = test::file_contents(finding.path().string());
      ASSERT_FALSE(input.empty()) << finding.path();
      (*target)->run(input);  // A target aborts if one of its claims fails.
    }
  }
}

}  // namespace
}  // namespace tfckpt::fuzz
