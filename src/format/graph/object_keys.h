// The keys of an object-based checkpoint.

#ifndef TFCKPT_FORMAT_GRAPH_OBJECT_KEYS_H_
#define TFCKPT_FORMAT_GRAPH_OBJECT_KEYS_H_

#include <optional>
#include <string>
#include <string_view>

// For kObjectGraphKey.
#include "tfckpt/object_graph.h"

namespace tfckpt::internal {

// What stands between an object's path and the name of an attribute, in a key.
inline constexpr std::string_view kAttributeInfix = "/.ATTRIBUTES/";

// The attribute that makes an object a variable, and what follows the path in its key.
inline constexpr std::string_view kVariableAttribute = "VARIABLE_VALUE";
inline constexpr std::string_view kVariableSuffix = "/.ATTRIBUTES/VARIABLE_VALUE";

// What stands between a variable's path and its optimizer's in the path of a slot.
inline constexpr std::string_view kSlotInfix = "/.OPTIMIZER_SLOT/";

// The child of the root that counts saves.
inline constexpr std::string_view kSaveCounter = "save_counter";

// `key` less any kVariableSuffix.
std::string_view without_variable_suffix(std::string_view key);

// One part of a path with ".." made "." and ".S" made "/". A part with any other dot
// cannot have been escaped, and stays as it is.
std::string unescape_path_part(std::string_view part);

// The inverse of slot_path(); none if `path` is not a slot's.
struct SlotPath {
  std::string_view variable;
  std::string_view optimizer;
  std::string_view slot;
};
std::optional<SlotPath> split_slot_path(std::string_view path);

}  // namespace tfckpt::internal

#endif  // TFCKPT_FORMAT_GRAPH_OBJECT_KEYS_H_
