// Which of a checkpoint's names a person may have meant.

#include <algorithm>
#include <tuple>

#include "absl/strings/ascii.h"
#include "base/text.h"
#include "checkpoint/checkpoint.h"
#include "format/graph/object_keys.h"

namespace tfckpt::internal {
namespace {

constexpr size_t kMostMatches = 3;
constexpr size_t kMostTypos = 3;
constexpr size_t kUnrelated = 100;

// Frameworks differ in case and separators more than in anything else.
char fold_character(char c) {
  if (c == '.' || c == '_' || c == '-') return '/';
  return absl::ascii_tolower(static_cast<unsigned char>(c));
}

void assign_folded(std::string& folded, std::string_view name) {
  name = without_variable_suffix(name);
  if (ends_with(name, ":0")) name.remove_suffix(2);
  folded.resize(name.size());
  std::transform(name.begin(), name.end(), folded.begin(), fold_character);
}

// How many insertions, deletions, replacements and swaps of neighbours make one
// string the other; above `most` if that many do not. It branches only where they
// differ, and at most `most` deep.
size_t count_typos(std::string_view a, std::string_view b, size_t most) {
  if (a.size() < b.size()) std::swap(a, b);
  if (a.size() - b.size() > most) return most + 1;
  size_t same = 0;
  while (same < b.size() && a[same] == b[same]) ++same;
  a.remove_prefix(same);
  b.remove_prefix(same);
  if (b.empty()) return a.size();
  size_t fewest = most + 1;
  const auto consider = [&](size_t skip_a, size_t skip_b) {
    if (fewest < 2) return;
    fewest = std::min(fewest, 1 + count_typos(a.substr(skip_a), b.substr(skip_b), fewest - 2));
  };
  consider(1, 1);
  consider(1, 0);
  consider(0, 1);
  if (b.size() > 1 && a[0] == b[1] && a[1] == b[0]) consider(2, 2);
  return fewest;
}

// Whether `path` is `part` with whole components before it, or after it.
bool has_tail(std::string_view path, std::string_view part) {
  return path.size() > part.size() && path[path.size() - part.size() - 1] == '/' &&
         ends_with(path, part);
}
bool has_head(std::string_view path, std::string_view part) {
  return path.size() > part.size() && path[part.size()] == '/' && starts_with(path, part);
}

// Lower is likelier. Ranks above `worst` are of no interest, and may be overstated.
size_t rank_match(std::string_view wanted, std::string_view name, size_t worst) {
  if (name == wanted) return 0;
  if (has_tail(name, wanted) || has_tail(wanted, name)) return 1;  // Another scope.
  const size_t allowed = std::min({kMostTypos, 1 + wanted.size() / 5, worst / 2});
  const size_t typos = count_typos(wanted, name, allowed);
  if (typos <= allowed && typos < std::max(wanted.size(), name.size())) return 2 * typos;
  if (has_head(name, wanted) || has_head(wanted, name)) return 7;  // A scope, or a slot.
  if (worst < 8) return kUnrelated;
  if (wanted.size() > 2 && name.size() <= 1024 && name.find(wanted) != std::string_view::npos) {
    return 8;
  }
  const size_t last = wanted.rfind('/');
  return last != std::string_view::npos && ends_with(name, wanted.substr(last)) ? 9 : kUnrelated;
}

}  // namespace

std::vector<std::string> Checkpoint::near_matches(std::string_view name) const {
  std::string wanted;
  std::string candidate;
  assign_folded(wanted, name);
  // Rank, difference in length and tensor, the best first.
  std::vector<std::tuple<size_t, size_t, size_t>> best;
  for (size_t tensor = 0, count = tensor_count(); tensor < count; ++tensor) {
    assign_folded(candidate, this->name(tensor));
    const size_t worst = best.size() < kMostMatches ? kUnrelated - 1 : std::get<0>(best.back());
    const size_t rank = rank_match(wanted, candidate, worst);
    if (rank > worst) continue;
    const auto [shorter, longer] = std::minmax({wanted.size(), candidate.size()});
    const std::tuple match(rank, longer - shorter, tensor);
    best.insert(std::upper_bound(best.begin(), best.end(), match), match);
    if (best.size() > kMostMatches) best.pop_back();
  }
  std::vector<std::string> names;
  names.reserve(best.size());
  for (const auto& match : best) names.emplace_back(this->name(std::get<2>(match)));
  return names;
}

}  // namespace tfckpt::internal
