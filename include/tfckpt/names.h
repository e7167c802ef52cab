// Patterns over tensor names, and rules that rename them.
//
// In a pattern, `*` stands for any run of characters, slashes included, and
// everything else is literal. A pattern matches a name, or a scope that the name
// is in: "encoder" and "enc*" both match "encoder/layer0/kernel".

#ifndef TFCKPT_NAMES_H_
#define TFCKPT_NAMES_H_

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tfckpt/export.h"

namespace tfckpt {

// The name of the tensor that counts training steps.
inline constexpr std::string_view kGlobalStep = "global_step";

// Whether a variable of this name is that count: kGlobalStep, also with TensorFlow's ":0" or
// as an object-based key.
TFCKPT_API bool is_step_name(std::string_view name);

// Variables in this scope are bookkeeping, such as a hook's state. A run may
// resume without binding them.
inline constexpr std::string_view kBookkeepingScope = "tfckpt_state";

// Whether the pattern selects the name, by the rules at the top of this header.
TFCKPT_API bool name_matches(std::string_view pattern, std::string_view name);

// Maps one name to another. The first rule that applies wins, in the order of
// the fields; a name that none covers stays as it is.
struct TFCKPT_API Renaming {
  // Whole names.
  std::map<std::string, std::string> names;

  // {"student", "teacher"} turns "student/w" into "teacher/w". An empty scope is
  // the root: {"", "model"} adds a scope and {"model", ""} removes it.
  std::vector<std::pair<std::string, std::string>> scopes;

  // {"block*/w", "layers/*/kernel"}: the first must match the whole name, and
  // each `*` of the second takes what its counterpart matched (as little as it
  // can, from the left).
  std::vector<std::pair<std::string, std::string>> patterns;

  std::function<std::string(const std::string& name)> function;

  bool empty() const { return names.empty() && scopes.empty() && patterns.empty() && !function; }
  std::string apply(const std::string& name) const;
};

}  // namespace tfckpt

#endif  // TFCKPT_NAMES_H_
