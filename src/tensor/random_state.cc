#include "tensor/random_state.h"

#include <algorithm>
#include <cstdint>
#include <locale>
#include <new>
#include <sstream>
#include <string_view>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "os/standard_library.h"

namespace tfckpt::internal {
namespace {

constexpr std::string_view kSumsMark = "sums ";

bool prints_sums(const Streamable& object) {
  return os::kDiscreteDistributionPrintsSums && object.is_discrete_distribution;
}

// Empty if the text has anything else in it.
std::vector<uint64_t> numbers_in(const std::string& text) {
  std::vector<uint64_t> numbers;
  for (const auto word : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(word, &numbers.emplace_back())) return {};
  }
  return numbers;
}

size_t count_numbers_printed(const Streamable& object) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  object.print(out);
  if (out.bad()) throw std::bad_alloc();
  return numbers_in(out.str()).size();
}

// Moves n consecutive words of a twister's sequence one place back.
//
// Word k + n is word k + shift_size, xor a twist of the upper bits of word k joined to the lower
// bits of word k + 1. The twist shifts right, and applies xor_mask if a 1 fell out. That shows in
// the top bit, so it can be undone.
void step_back(const Twister& twister, std::vector<uint64_t>& words) {
  const uint64_t top = uint64_t{1} << (twister.word_size - 1);
  const auto joined_before = [&](size_t back) {
    const uint64_t twisted = words[twister.state_size - back] ^ words[twister.shift_size - back];
    return (twisted & top) != 0 ? (twisted ^ twister.xor_mask) << 1 | 1 : twisted << 1;
  };
  const uint64_t lower = (uint64_t{1} << twister.mask_bits) - 1;
  words.back() = (joined_before(1) & ~lower) | (joined_before(2) & lower);
  std::rotate(words.begin(), words.end() - 1, words.end());
}

// True of every twister in use, but the template allows others.
bool can_step_back(const Twister& twister) {
  return twister.xor_mask >> (twister.word_size - 1) == 1 &&
         twister.mask_bits < twister.word_size && twister.shift_size >= 2 &&
         twister.shift_size < twister.state_size;
}

std::string twister_text(const Streamable& object, const std::string& stored) {
  const size_t n = object.twister.state_size;
  std::vector<uint64_t> words = numbers_in(stored);
  const size_t wanted = count_numbers_printed(object);
  if (words.size() == n && wanted == n + 1) {
    words.push_back(n);
  } else if (words.size() == n + 1 && wanted == n && words.back() <= n &&
             can_step_back(object.twister)) {
    uint64_t unused = n - words.back();
    words.pop_back();
    for (; unused > 0; --unused) step_back(object.twister, words);
  } else {
    return stored;
  }
  return absl::StrJoin(words, " ");
}

}  // namespace

std::string stored_state_text(const Streamable& object, std::string text) {
  if (prints_sums(object)) text.insert(0, kSumsMark);
  return text;
}

std::optional<std::string> parsable_state_text(const Streamable& object,
                                               const std::string& stored) {
  if (object.twister.state_size != 0) return twister_text(object, stored);
  if (!prints_sums(object)) return stored;
  if (!starts_with(stored, kSumsMark)) return std::nullopt;
  return stored.substr(kSumsMark.size());
}

}  // namespace tfckpt::internal
