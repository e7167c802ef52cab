// The keys of an object-based checkpoint.

#ifndef TFCKPT_FORMAT_OBJECT_KEYS_H_
#define TFCKPT_FORMAT_OBJECT_KEYS_H_

#include <string_view>

namespace tfckpt::internal {

// The scalar string tensor that holds the object graph.
inline constexpr std::string_view kObjectGraphKey = "_CHECKPOINTABLE_OBJECT_GRAPH";

// What follows a variable's object path in its key.
inline constexpr std::string_view kVariableSuffix = "/.ATTRIBUTES/VARIABLE_VALUE";

// What stands between a variable's path and its optimizer's in the path of a slot.
inline constexpr std::string_view kSlotInfix = "/.OPTIMIZER_SLOT/";

// The child of the root that counts saves.
inline constexpr std::string_view kSaveCounter = "save_counter";

}  // namespace tfckpt::internal

#endif  // TFCKPT_FORMAT_OBJECT_KEYS_H_
