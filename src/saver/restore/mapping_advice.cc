#include "saver/restore/mapping_advice.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/text.h"
#include "tensor/mapped_names.h"

namespace tfckpt::internal {
namespace {

bool is_separator(char c) { return c == '/' || c == '.'; }

// The length of the whole parts that end both names, whichever separator each has.
size_t shared_ending(std::string_view a, std::string_view b) {
  size_t shared = 0;
  for (size_t length = 1; length <= std::min(a.size(), b.size()); ++length) {
    const size_t i = a.size() - length;
    const size_t j = b.size() - length;
    if (a[i] != b[j] && !(is_separator(a[i]) && is_separator(b[j]))) break;
    if ((i == 0 || is_separator(a[i - 1])) && (j == 0 || is_separator(b[j - 1]))) shared = length;
  }
  return shared;
}

// What precedes an ending of this length and its separator.
std::string scope_before(std::string_view name, size_t ending) {
  return std::string(name.substr(0, name.size() - std::min(name.size(), ending + 1)));
}

// The mapping that takes `name` to the stored name that ends most like it.
std::optional<Mapping> guess_mapping(const Checkpoint& checkpoint, const Mapping& given,
                                     std::string_view name) {
  name = name_in_scope(given, name).value_or(name);
  std::string_view nearest;
  size_t shared = 0;
  for (size_t tensor = 0; tensor < checkpoint.tensor_count(); ++tensor) {
    const size_t length = shared_ending(name, checkpoint.name(tensor));
    if (length <= shared) continue;
    shared = length;
    nearest = checkpoint.name(tensor);
  }
  if (shared == 0) return std::nullopt;

  Mapping guess;
  guess.scope = given.scope;
  guess.dots =
      nearest.find('/') == nearest.npos && (given.dots || nearest.find('.') != nearest.npos);
  std::string ours = scope_before(name, shared);
  std::string theirs = scope_before(nearest, shared);
  if (guess.scope.empty()) {
    guess.scope = ours.substr(0, ours.find('/'));
    ours.erase(0, guess.scope.size() + 1);
  }
  if (ours == theirs) return guess;
  // That two layers both have a "bias" does not make them the same layer.
  const bool shares_one_part = name.find_first_of("/.", name.size() - shared) == name.npos;
  if (shares_one_part && !ours.empty() && !theirs.empty()) return std::nullopt;
  guess.rename.scopes.emplace_back(std::move(ours), std::move(theirs));
  return guess;
}

// The same scopes, with the names that the original BERT models give a layer norm's tensors. Only
// one rule applies to a name, so the scopes become patterns too.
Mapping with_gamma_and_beta(const Mapping& mapping) {
  Mapping guess;
  guess.scope = mapping.scope;
  guess.dots = mapping.dots;
  const auto all_in = [](const std::string& scope) { return scope.empty() ? "*" : scope + "/*"; };
  const auto& scopes = mapping.rename.scopes;
  const std::string ours = all_in(scopes.empty() ? "" : scopes[0].first);
  const std::string theirs = all_in(scopes.empty() ? "" : scopes[0].second);
  guess.rename.patterns = {{ours + "/LayerNorm/weight", theirs + "/LayerNorm/gamma"},
                           {ours + "/LayerNorm/bias", theirs + "/LayerNorm/beta"}};
  if (ours != theirs) guess.rename.patterns.emplace_back(ours, theirs);
  return guess;
}

// The variables that the mapping finds, with their stored names.
std::vector<std::pair<std::string_view, std::string_view>> pairs_under(
    const Mapping& mapping, const Checkpoint& checkpoint, absl::Span<const std::string> names) {
  std::vector<std::pair<std::string_view, std::string_view>> pairs;
  for (const std::string& variable : names) {
    const std::optional<std::string> name = published_name(mapping, variable);
    const std::optional<size_t> tensor = name ? checkpoint.find(*name) : std::nullopt;
    if (tensor) pairs.emplace_back(variable, checkpoint.name(*tensor));
  }
  return pairs;
}

// Slices have one name, and do not count.
bool shares_a_tensor(const std::vector<std::pair<std::string_view, std::string_view>>& pairs) {
  std::map<std::string_view, std::string_view> owners;
  return std::any_of(pairs.begin(), pairs.end(), [&](const auto& pair) {
    return owners.emplace(pair.second, pair.first).first->second != pair.first;
  });
}

std::string as_code(const Mapping& mapping) {
  std::string code;
  if (mapping.dots) {
    code = cat("\n  mapping = tfckpt::pytorch_names(",
               mapping.scope.empty() ? "" : quote(mapping.scope), ");");
  } else {
    code = cat("\n  mapping.scope = ", quote(mapping.scope), ";");
  }
  for (const auto& [from, to] : mapping.rename.scopes) {
    code += cat("\n  mapping.rename.scopes = {{", quote(from), ", ", quote(to), "}};");
  }
  for (const auto& [from, to] : mapping.rename.patterns) {
    code += cat("\n  mapping.rename.patterns.push_back({", quote(from), ", ", quote(to), "});");
  }
  return code;
}

}  // namespace

std::string suggest_mapping(const Checkpoint& checkpoint, const Mapping& given,
                            absl::Span<const std::string> names,
                            absl::Span<const std::string> missing) {
  // Each guess costs a pass over the names on both sides.
  constexpr size_t kMostGuesses = 8;
  constexpr size_t kMostPairs = 3;
  std::optional<Mapping> best;
  auto pairs = pairs_under(given, checkpoint, names);
  const auto consider = [&](const std::optional<Mapping>& guess) {
    if (!guess) return;
    auto found = pairs_under(*guess, checkpoint, names);
    if (found.size() <= pairs.size() || shares_a_tensor(found)) return;
    best = guess;
    pairs = std::move(found);
  };
  for (size_t i = 0; i < missing.size(); i += missing.size() / kMostGuesses + 1) {
    consider(guess_mapping(checkpoint, given, missing[i]));
  }
  if (!missing.empty()) consider(with_gamma_and_beta(best.value_or(given)));
  if (!best) return "";
  std::string text = cat("\nThis RestoreOptions::mapping finds ", pairs.size(), " of the ",
                         names.size(), " variables:", as_code(*best), "\nIt pairs");
  for (size_t i = 0; i < std::min(pairs.size(), kMostPairs); ++i) {
    text += cat("\n  ", quote(pairs[i].first), " with ", quote(pairs[i].second));
  }
  return text;
}

}  // namespace tfckpt::internal
