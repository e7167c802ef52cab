// How your variables differ from the tensors of a published model. State it once, and give it to
// both the warm start and the export:
//
//   const tfckpt::Mapping mapping = tfckpt::pytorch_names("model");
//   saver_options.init_options.mapping = mapping;
//   safetensors_options.mapping = mapping;

#ifndef TFCKPT_MAPPING_H_
#define TFCKPT_MAPPING_H_

#include <string>
#include <utility>
#include <vector>

#include "tfckpt/names.h"

namespace tfckpt {

// The first three fields make a variable's published name, in their order. The patterns (see
// names.h) of the last two may be written for a variable's name, with or without `scope`, or for
// its published name. With `dots`, a dot ends a scope too: "cls" covers "cls.predictions.bias". The
// run's own checkpoints keep your names and layouts.
struct Mapping {
  // The model is the variables in this scope, which their published names lack. The others, such
  // as an optimizer's, are left alone.
  std::string scope;

  // From a name within the scope to the published one. Only the first rule that fits applies.
  Renaming rename;

  // Published names have dots where yours have slashes.
  bool dots = false;

  struct Transpose {
    std::string pattern;
    // Axis i of the variable is axis `axes[i]` of the published tensor. No axes reverses them.
    std::vector<int> axes = {};
  };
  // The first that matches applies. One that matches no variable is an error, except in a restore
  // by several ranks, which may hold different layers: that only warns. A square matrix fits either
  // way round, so no error tells you that it needs one.
  std::vector<Transpose> transposes;

  // What only one side has. Such a variable is neither restored nor exported, and such a published
  // tensor is not reported as unused.
  std::vector<std::string> ignore;
};

// For a libtorch module that is bound as `scope`, and names its parts as its twin in PyTorch does:
// "model/h/0/ln_1/weight" is published as "h.0.ln_1.weight".
inline Mapping pytorch_names(std::string scope = "") {
  Mapping mapping;
  mapping.scope = std::move(scope);
  mapping.dots = true;
  return mapping;
}

}  // namespace tfckpt

#endif  // TFCKPT_MAPPING_H_
