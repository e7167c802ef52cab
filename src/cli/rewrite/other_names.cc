#include "cli/rewrite/other_names.h"

#include <array>
#include <deque>
#include <utility>

#include "absl/strings/str_replace.h"
#include "base/text.h"
#include "checkpoint/optimizer_state.h"
#include "cli/selection.h"
#include "format/graph/object_keys.h"
#include "tfckpt/object_graph.h"

namespace tfckpt::cli {
namespace {

// As TensorFlow writes one part of a key.
std::string escape_key_part(const std::string& part) {
  return absl::StrReplaceAll(part, {{".", ".."}, {"/", ".S"}});
}

}  // namespace

// There can be endless paths, so this follows the shortest to each object that a pattern matches,
// and the shortest that none does.
OtherNames find_other_names(const TensorList& source, const std::vector<std::string>& patterns) {
  constexpr size_t kLongestPath = 1024;
  OtherNames found;
  if (patterns.empty()) return found;
  const absl::StatusOr<ObjectGraph> graph = ObjectGraph::read(*source.reader);
  if (!graph.ok()) return found;

  std::vector<std::array<bool, 2>> seen(graph->nodes().size());
  seen[0] = {true, true};
  std::deque<std::pair<size_t, std::string>> pending = {{0, ""}};
  for (; !pending.empty(); pending.pop_front()) {
    const auto& [id, path] = pending.front();
    const ObjectNode& node = graph->nodes()[id];
    for (const ObjectNode::Child& child : node.children) {
      if (child.name == internal::kOptimizersWeights || path.size() > kLongestPath) continue;
      std::string longer = internal::cat(path, id == 0 ? "" : "/", escape_key_part(child.name));
      for (const ObjectNode::Attribute& attribute : graph->nodes()[child.node].attributes) {
        std::string name =
            internal::cat(longer, internal::kAttributeInfix, escape_key_part(attribute.name));
        if (name == attribute.checkpoint_key) continue;
        auto& names = matches_any(patterns, name) ? found.matching : found.not_matching;
        names.emplace(attribute.checkpoint_key, std::move(name));
      }
      if (std::exchange(seen[child.node][matches_any(patterns, longer)], true)) continue;
      pending.emplace_back(child.node, std::move(longer));
    }
  }
  return found;
}

}  // namespace tfckpt::cli
