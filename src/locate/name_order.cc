#include "locate/name_order.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "base/hash_table.h"
#include "base/text.h"
#include "checkpoint/file_names.h"
#include "io/path.h"

namespace tfckpt::internal {
namespace {

struct ParsedName {
  std::string series;
  // The weightiest first.
  OrderKey numbers;
};

// The weightiest first. An epoch outweighs a step, because steps may start again in each epoch.
enum NumberKind { kEpoch, kStep, kFree, kJoined, kNumberKinds };

NumberKind kind_of_number_after(std::string_view text) {
  const std::string word =
      absl::AsciiStrToLower(to_absl(text.substr(0, text.find_last_not_of("-_=. s") + 1)));
  const std::string last_word = word.substr(word.find_last_of("-_=. ") + 1);
  if (ends_with(word, "epoch") || last_word == "ep") return kEpoch;
  for (const char* label : {"step", "iter", "iteration"}) {
    if (ends_with(word, label)) return kStep;
  }
  return !text.empty() && absl::ascii_isalpha(static_cast<unsigned char>(text.back())) ? kJoined
                                                                                       : kFree;
}

// Whether the whole number after `text` is a measurement, as in "acc85" or "loss=12".
bool names_a_metric(std::string_view text) {
  const std::string word =
      absl::AsciiStrToLower(to_absl(text.substr(0, text.find_last_not_of('=') + 1)));
  return ends_with(word, "acc") || ends_with(word, "accuracy") || ends_with(word, "loss");
}

// The length of the number that `text` starts with: digits, with any points between them, and an
// exponent as Python prints it for a small loss or rate, such as "1e-05".
size_t number_length(std::string_view text) {
  const auto is_digit = [&](size_t i) {
    return i < text.size() && text[i] >= '0' && text[i] <= '9';
  };
  size_t length = 0;
  while (is_digit(length) ||
         (length > 0 && length < text.size() && text[length] == '.' && is_digit(length + 1))) {
    ++length;
  }
  const bool has_exponent = text.substr(length, 2) == "e-" && is_digit(length + 2) &&
                            is_digit(length + 3) && !is_digit(length + 4) &&
                            (length == 1 || text[1] == '.');
  return has_exponent ? length + 4 : length;
}

ParsedName parse_name(std::string_view name) {
  const std::optional<V1Glob> glob = parse_v1_glob(name);
  if (glob) name = glob->stem;
  ParsedName parsed;
  OrderKey by_kind[kNumberKinds];
  while (!name.empty()) {
    const std::string_view text = name.substr(0, name.find_first_of("0123456789"));
    const std::string_view number =
        name.substr(text.size(), number_length(name.substr(text.size())));
    name.remove_prefix(text.size() + number.size());
    // No file name has a slash, so the blanks cannot be confused with text.
    if (int64_t value = 0; !names_a_metric(text) && absl::SimpleAtoi(to_absl(number), &value)) {
      by_kind[kind_of_number_after(text)].push_back(value);
      parsed.series += cat(text, "/whole/");
    } else if (names_a_metric(text) || number.find_first_of(".e") != std::string_view::npos) {
      // A minus sign belongs to the measurement.
      parsed.series += cat(text.substr(0, text.find_last_not_of('-') + 1), "/metric/");
    } else {
      parsed.series += cat(text, number);
    }
  }
  for (const OrderKey& some : by_kind)
    parsed.numbers.insert(parsed.numbers.end(), some.begin(), some.end());
  return parsed;
}

}  // namespace

HashMap<std::string, OrderKey> order_keys(const std::vector<std::string>& names) {
  struct Series {
    OrderKey first;
    std::vector<bool> varies;
  };
  std::vector<ParsedName> parsed;
  parsed.reserve(names.size());
  HashMap<std::string, Series> all_series;
  for (const std::string& name : names) {
    const ParsedName& one = parsed.emplace_back(parse_name(base_name(name)));
    Series& series = all_series[one.series];
    if (series.first.empty()) series = {one.numbers, std::vector<bool>(one.numbers.size())};
    for (size_t i = 0; i < one.numbers.size(); ++i) {
      if (one.numbers[i] != series.first[i]) series.varies[i] = true;
    }
  }

  HashMap<std::string, OrderKey> keys;
  for (size_t n = 0; n < names.size(); ++n) {
    const std::vector<bool>& varies = all_series[parsed[n].series].varies;
    OrderKey key;
    for (size_t i = 0; i < varies.size(); ++i) {
      if (varies[i]) key.push_back(parsed[n].numbers[i]);
    }
    const std::optional<int64_t> step = split_number(names[n]).number;
    if (key.empty() && step) key.push_back(*step);
    keys[names[n]] = std::move(key);
  }
  return keys;
}

std::string series_of(std::string_view name) { return parse_name(name).series; }

bool is_same_model(std::string_view other, std::string_view name) {
  const NumberedName parts = split_number(name);
  return split_number(other).stem == parts.stem ||
         (!parts.number && series_of(other) == series_of(name));
}

}  // namespace tfckpt::internal
