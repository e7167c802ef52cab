// State that another standard library saved comes back right, or is refused.

#include <algorithm>
#include <random>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "os/standard_library.h"
#include "saver/toy_run.h"
#include "support/simulated_file_system.h"

namespace tfckpt::test {
namespace {

class RandomStateTest : public ::testing::Test {
 protected:
  // Saves `from`, and restores `object` from that.
  template <typename T>
  absl::Status restore(const Variables& from, T& object) {
    SaverOptions options;
    options.file_system = std::make_shared<SimulatedFileSystem>();
    TFCKPT_ASSIGN_OR_RETURN(Saver saver, Saver::open(from, "/run/m", options));
    TFCKPT_ASSIGN_OR_RETURN(const std::string prefix, saver.save(1));
    RestoreOptions reading;
    reading.file_system = options.file_system;
    return Restorer(Variables().add_state("x", object), reading).restore(prefix).status();
  }

  template <typename T>
  absl::Status restore_text(const std::string& text, T& object) {
    return restore(Variables().add("x", text), object);
  }

  template <typename Engine>
  void expect_both_texts_to_continue_the_sequence();
};

// The first words of a default twister's sequence, by the standard's definition.
template <typename E>
std::vector<uint64_t> twister_words(size_t count) {
  constexpr uint64_t kLower = (uint64_t{1} << E::mask_bits) - 1;
  std::vector<uint64_t> x = {E::default_seed};
  for (size_t i = 1; i < E::state_size; ++i) {
    x.push_back((E::initialization_multiplier * (x.back() ^ x.back() >> (E::word_size - 2)) + i) &
                E::max());
  }
  for (size_t k = 0; x.size() < count; ++k) {
    const uint64_t y = (x[k] & ~kLower) | (x[k + 1] & kLower);
    x.push_back(x[k + E::shift_size] ^ y >> 1 ^ (y & 1) * E::xor_mask);
  }
  return x;
}

template <typename Engine>
void RandomStateTest::expect_both_texts_to_continue_the_sequence() {
  constexpr size_t n = Engine::state_size;
  const std::vector<uint64_t> words = twister_words<Engine>(4 * n);
  const auto n_words_from = [&](size_t first) {
    return absl::StrJoin(absl::MakeConstSpan(words).subspan(first, n), " ");
  };
  for (const size_t drawn : {size_t{0}, size_t{1}, size_t{2}, n - 1, n, n + 1, 2 * n + 77}) {
    SCOPED_TRACE(drawn);
    const size_t block = (drawn + n - 1) / n * n;
    const std::string standard = n_words_from(drawn);
    const std::string libstdcxx = absl::StrCat(n_words_from(block), " ", drawn + n - block);
    Engine original;
    original.discard(drawn);
    std::ostringstream printed;
    printed << original;
    EXPECT_THAT(std::string(absl::StripAsciiWhitespace(printed.str())),
                ::testing::AnyOf(standard, libstdcxx));

    for (const std::string& text : {standard, standard + " ", libstdcxx}) {
      Engine restored(1);
      ASSERT_OK(restore_text(text, restored));
      Engine expected = original;
      for (size_t i = 0; i < 2 * n; ++i) ASSERT_EQ(restored(), expected()) << i;
    }
  }
}

TEST_F(RandomStateTest, ATwisterContinuesFromEitherLibrarysText) {
  expect_both_texts_to_continue_the_sequence<std::mt19937>();
  expect_both_texts_to_continue_the_sequence<std::mt19937_64>();
}

TEST_F(RandomStateTest, AnotherTwistersStateIsRefused) {
  std::mt19937 narrow;
  std::mt19937_64 wide;
  EXPECT_ERROR(restore(Variables().add_state("x", wide), narrow), kInvalidArgument, "\"x\"");
  EXPECT_ERROR(restore(Variables().add_state("x", narrow), wide), kInvalidArgument, "\"x\"");
  EXPECT_TRUE(narrow == std::mt19937() && wide == std::mt19937_64());
}

TEST_F(RandomStateTest, OnlyOneLibrarysTextOfASubtractingEngineIsTaken) {
  // 24 words and a carry, to which libstdc++ adds a position.
  const std::string standard = absl::StrJoin(std::vector<int>(25, 1), " ");
  std::ranlux24_base engine;
  std::ostringstream printed;
  printed << engine;
  const std::string own = printed.str();
  const bool has_position = std::count(own.begin(), own.end(), ' ') == 25;
  EXPECT_ERROR(restore_text(has_position ? standard : standard + " 0", engine), kInvalidArgument,
               "another C++ standard library");
  EXPECT_TRUE(engine == std::ranlux24_base());
  EXPECT_OK(restore_text(has_position ? standard + " 0" : standard, engine));
}

TEST_F(RandomStateTest, ProbabilitiesAndTheirSumsDoNotPassForEachOther) {
  std::discrete_distribution<int> saved({1, 1, 2});
  std::discrete_distribution<int> restored;
  const char* const other =
      os::kDiscreteDistributionPrintsSums ? "3 0.25 0.25 0.5" : "sums 2 0.25 0.5";
  EXPECT_ERROR(restore_text(other, restored), kInvalidArgument, "another C++ standard library");
  ASSERT_OK(restore(Variables().add_state("x", saved), restored));
  EXPECT_EQ(restored.probabilities(), (std::vector<double>{0.25, 0.25, 0.5}));
}

}  // namespace
}  // namespace tfckpt::test
