#include "cli/rewrite/tied_weights.h"

#include "cli/text.h"

namespace tfckpt::cli {

void select_tied_names(const TensorList& source, const Selection& selection,
                       std::vector<PlannedTensor>& plan) {
  for (const auto& [name, tensor] : source.ties) {
    PlannedTensor& planned = plan[tensor];
    if (!planned.left_out.empty() || !selection.selects(name)) continue;
    if (selection.selects(planned.result.name)) {
      planned.tied_names.push_back(name);
      continue;
    }
    internal::warn(quote(planned.source_name), " is tied to ", quote(name),
                   ", and is written under that name");
    planned.result.name = name;
  }
}

std::map<std::string, std::string> metadata_with_ties(const TensorList& source,
                                                      const std::vector<PlannedTensor>& plan) {
  std::map<std::string, std::string> metadata = source.checkpoint().metadata();
  for (const auto& [name, tensor] : source.ties) metadata.erase(name);
  for (const PlannedTensor& planned : plan) {
    if (!planned.left_out.empty()) continue;
    for (const std::string& name : planned.tied_names) {
      if (name != planned.result.name) metadata[name] = planned.result.name;
    }
  }
  return metadata;
}

}  // namespace tfckpt::cli
