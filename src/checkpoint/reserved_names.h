// The names in a checkpoint that mean something to the library.

#ifndef TFCKPT_CHECKPOINT_RESERVED_NAMES_H_
#define TFCKPT_CHECKPOINT_RESERVED_NAMES_H_

#include <string>
#include <string_view>

#include "base/text.h"
#include "format/graph/object_keys.h"
#include "tfckpt/names.h"
#include "tfckpt/object_graph.h"

namespace tfckpt::internal {

// Where a rank's value of a per-rank variable is stored.
inline std::string rank_key(std::string_view name, int rank) { return cat(name, "/.RANK/", rank); }

inline bool in_bookkeeping_scope(std::string_view name) {
  return starts_with(name, kBookkeepingScope) &&
         (name.size() == kBookkeepingScope.size() || name[kBookkeepingScope.size()] == '/');
}

// True for a key that a run may resume without: `global_step`, the save counter,
// the object graph, and whatever is in kBookkeepingScope, in either style of key.
inline bool is_bookkeeping(std::string_view key) {
  const std::string_view name = without_variable_suffix(key);
  return is_step_name(key) || name == kSaveCounter || name == kObjectGraphKey ||
         in_bookkeeping_scope(name);
}

}  // namespace tfckpt::internal

#endif  // TFCKPT_CHECKPOINT_RESERVED_NAMES_H_
