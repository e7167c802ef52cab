#include "cli/rewrite/tied_weights.h"

#include <utility>

#include "checkpoint/ties.h"
#include "cli/text.h"

namespace tfckpt::cli {

TiedWeights::TiedWeights(const TensorList& source)
    : other_metadata_(source.checkpoint().metadata()) {
  for (const auto& [name, tensor] : internal::tied_names(source.checkpoint())) {
    other_metadata_.erase(name);
    ties_.push_back({name, tensor});
  }
}

void TiedWeights::select(const Selection& selection, std::vector<PlannedTensor>& plan) {
  for (Tie& tie : std::exchange(ties_, {})) {
    PlannedTensor& planned = plan[tie.tensor];
    if (!selection.selects(tie.name)) continue;
    if (planned.left_out.empty() || selection.selects(planned.result.name)) {
      ties_.push_back(std::move(tie));
      continue;
    }
    internal::warn(quote(planned.source_name), " is tied to ", quote(tie.name),
                   ", and is written under that name");
    planned.left_out.clear();
    planned.result.name = tie.name;
  }
}

std::vector<std::string*> TiedWeights::names() {
  std::vector<std::string*> names;
  names.reserve(ties_.size());
  for (Tie& tie : ties_) names.push_back(&tie.name);
  return names;
}

std::map<std::string, std::string> TiedWeights::metadata(
    const std::vector<PlannedTensor>& plan) const {
  std::map<std::string, std::string> metadata = other_metadata_;
  for (const auto& [name, tensor] : ties_) {
    if (plan[tensor].left_out.empty()) metadata[name] = plan[tensor].result.name;
  }
  return metadata;
}

}  // namespace tfckpt::cli
