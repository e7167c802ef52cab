#include "cli/rewrite/choice.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "checkpoint/optimizer_state.h"
#include "cli/figures.h"
#include "cli/rewrite/other_names.h"
#include "cli/text.h"
#include "tfckpt/names.h"

namespace tfckpt::cli {
namespace {

using internal::optimizer_holding;

bool matches_somehow(const TensorList& source, const std::string& pattern) {
  for (const auto& [name, tensor] : source.ties) {
    if (name_matches(pattern, name)) return true;
  }
  return source.has_match(pattern) || !find_other_names(source, {pattern}).matching.empty();
}

// A weight that is keyed under an optimizer goes with its model, unless a pattern singles it out.
bool is_excluded(const std::string& key, const std::vector<std::string>& patterns,
                 const OtherNames& others) {
  const std::optional<std::string_view> optimizer = optimizer_holding(key);
  if (optimizer && others.matching.count(key) > 0) return true;
  const bool has_model = optimizer && others.not_matching.count(key) > 0;
  return std::any_of(patterns.begin(), patterns.end(), [&](const std::string& pattern) {
    return name_matches(pattern, key) && !(has_model && name_matches(pattern, *optimizer));
  });
}

// Counts the tensors whose other name would have been treated the other way.
struct Surprises {
  void check(const std::string& key, const std::map<std::string, std::string>& names) {
    const auto other = names.find(key);
    if (other == names.end() || count++ > 0) return;
    example = absl::StrCat(quote(key), ", which is also ", quote(other->second));
  }

  void report(const char* what, std::vector<std::string>& warnings) const {
    if (count == 0) return;
    warnings.push_back(absl::StrCat(what, count_of(count, "tensor"),
                                    " that other objects hold too, such as ", example));
  }

  uint64_t count = 0;
  std::string example;
};

}  // namespace

void Choice::add_options(Usage& usage) {
  selection.add_options(usage);
  usage.flag("--strip-optimizer", strip_optimizer, "Leave out optimizers' slots and counters.")
      .flag("--weights-only", weights_only,
            "Leave out those, the step and other bookkeeping, random generators and strings.");
  usage.note(
      "Optimizer state is told by name, so check it with --dry-run. It is what lies under "
      ".OPTIMIZER_SLOT, or under the owner of such slots; a Keras optimizer, which has _iterations "
      "beside _variables or _learning_rate; param_groups and state of a libtorch optimizer, and a "
      "libtorch scheduler's counters; a part called optimizer or *_optimizer; and a part that "
      "names one of TensorFlow's optimizers (w/Adam_1) or is adam_m, adam_v, beta1_power or "
      "beta2_power. Bytes count as a random generator if the last part of their name has rng in it "
      "or ends in generator.");
  usage.note(
      "An object graph follows the changes, and --include and renames do not apply to it. It is "
      "left out if it is excluded, or a new name lacks /.ATTRIBUTES/. For a variable that several "
      "objects hold, --include and --cast take any of its paths, and --exclude only the stored "
      "name. The weights that Keras 3 stores under an optimizer's _trainable_variables count as "
      "the model's.");
  usage.note(
      "A tied weight is renamed under all its names, and cast under any. A transpose must treat "
      "its names alike. If only the stored name is left out, it is written under another.");
}

Chosen Choice::of(const TensorList& source) const {
  Chosen chosen;
  for (const std::string& pattern : selection.include) {
    if (matches_somehow(source, pattern)) continue;
    chosen.status.Update(Selection{{pattern}, {}}.check_matches({&source}));
  }
  for (const std::string& pattern : selection.exclude) {
    if (matches_somehow(source, pattern)) continue;
    chosen.warnings.push_back("no tensor matches --exclude " + quote(pattern));
  }
  std::vector<bool> is_state(source.tensors.size());
  if (strip_optimizer || weights_only) is_state = internal::optimizer_state(source.tensors);
  if (strip_optimizer && std::count(is_state.begin(), is_state.end(), true) == 0) {
    chosen.warnings.emplace_back(
        "--strip-optimizer knows no tensor here as an optimizer's; --exclude takes any");
  }

  const OtherNames included = find_other_names(source, selection.include);
  const OtherNames excluded = find_other_names(source, selection.exclude);
  std::vector<bool> selected_by_tie(source.tensors.size());
  for (const auto& [name, tensor] : source.ties) {
    if (selection.selects(name)) selected_by_tie[tensor] = true;
  }
  Surprises added;
  Surprises dropped;
  Surprises kept;
  for (size_t i = 0; i < source.tensors.size(); ++i) {
    const std::string& key = source.tensors[i].name;
    const char*& left_out = chosen.left_out.emplace_back("not selected");
    const bool key_included = selection.include.empty() || matches_any(selection.include, key);
    if (!selected_by_tie[i] && !key_included && included.matching.count(key) == 0) continue;
    if (!selected_by_tie[i] && is_excluded(key, selection.exclude, excluded)) {
      if (!is_state[i]) dropped.check(key, excluded.not_matching);
      continue;
    }
    left_out = is_state[i] ? "optimizer state" : nullptr;
    if (weights_only && internal::is_loop_state(source.tensors[i])) left_out = "not a weight";
    if (left_out != nullptr) continue;
    kept.check(key, excluded.matching);
    if (!key_included && !optimizer_holding(key)) added.check(key, included.matching);
  }
  added.report("--include takes ", chosen.warnings);
  dropped.report("--exclude leaves out ", chosen.warnings);
  kept.report("--exclude keeps ", chosen.warnings);
  return chosen;
}

}  // namespace tfckpt::cli
