#include "cli/rewrite/optimizer_state.h"

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace tfckpt::cli {
namespace {

// TensorFlow 1 names a slot after its optimizer ("w/Adam_1"), and Keras a scope ("training/Adam").
bool names_optimizer(absl::string_view part) {
  static const std::set<absl::string_view> kNames = {
      "Adadelta", "Adafactor", "Adagrad", "AdagradDA",   "Adam",
      "AdamW",    "Adamax",    "Ftrl",    "LAMB",        "Lion",
      "Momentum", "Nadam",     "RMSProp", "RMSprop",     "ProximalAdagrad",
      "SGD",      "adam_m",    "adam_v",  "beta1_power", "beta2_power",
      "optimizer"};
  const size_t end = part.find_last_not_of("0123456789");
  const bool numbered = end != part.npos && part[end] == '_';
  return kNames.count(numbered ? part.substr(0, end) : part) > 0 ||
         absl::EndsWith(part, "_optimizer");
}

}  // namespace

std::set<std::string> optimizer_state(const std::vector<LazyTensor>& tensors) {
  // An object-based slot is "<variable>/.OPTIMIZER_SLOT/<optimizer>/<slot>/.ATTRIBUTES/...".
  constexpr absl::string_view kSlot = "/.OPTIMIZER_SLOT/";
  std::set<std::string> state;
  std::set<std::string> optimizers;
  for (const LazyTensor& tensor : tensors) {
    const size_t at = tensor.name.find(kSlot.data(), 0, kSlot.size());
    if (at == std::string::npos) continue;
    state.insert(tensor.name);
    const std::string rest = tensor.name.substr(at + kSlot.size());
    const std::string slot = rest.substr(0, rest.find("/.ATTRIBUTES/"));
    if (const size_t slash = slot.rfind('/'); slash != std::string::npos && slash > 0) {
      optimizers.insert(slot.substr(0, slash + 1));
    }
  }
  for (const LazyTensor& tensor : tensors) {
    // Keras 3 may key the model's own weights under the optimizer that trains them.
    if (absl::StrContains(tensor.name, "/_trainable_variables/")) continue;
    std::string scope;
    for (const absl::string_view part : absl::StrSplit(tensor.name, '/')) {
      scope.append(part.data(), part.size()).append("/");
      if (names_optimizer(part) || optimizers.count(scope) > 0) state.insert(tensor.name);
    }
  }
  return state;
}

}  // namespace tfckpt::cli
