#include "checkpoint/optimizer_state.h"

#include <initializer_list>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "checkpoint/reserved_names.h"
#include "format/graph/object_keys.h"

namespace tfckpt::internal {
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

// libtorch's optimizers and schedulers are each told by one of their tensors, whatever they are
// bound as. Only their own parts count, since they may share that scope with a module.
void add_torch_paths(const LazyTensor& tensor, std::set<std::string>& paths) {
  const auto add = [&](std::string_view sign, std::initializer_list<const char*> parts) {
    if (!ends_with(tensor.name, sign)) return;
    const std::string scope = tensor.name.substr(0, tensor.name.size() - sign.size());
    if (!scope.empty() && scope.back() != '/') return;
    for (const char* part : parts) paths.insert(cat(scope, part, "/"));
  };
  add("param_groups/0/lr", {"param_groups", "state"});
  add("num_bad_epochs", {"num_bad_epochs", "best", "cooldown_counter", "last_epoch"});
  if (tensor.dtype == DType::kUInt32) add("step_count", {"step_count"});
}

// The paths of the objects that own slots, of libtorch's, and of Keras's newer optimizers, which
// keep theirs in a list beside a count of iterations. Each ends in a slash.
std::set<std::string> optimizer_paths(const std::vector<LazyTensor>& tensors) {
  std::set<std::string> paths;
  std::set<std::string> counting;
  std::set<std::string> with_list;
  for (const LazyTensor& tensor : tensors) {
    const size_t end = tensor.name.find(kAttributeInfix);
    const std::string_view path = std::string_view(tensor.name).substr(0, end);
    if (const auto slot = split_slot_path(path); slot && !slot->optimizer.empty()) {
      paths.insert(cat(slot->optimizer, "/"));
    }
    add_torch_paths(tensor, paths);
    if (end == std::string::npos) continue;
    const size_t last = path.rfind('/') + 1;
    if (last > 0 && (path.substr(last) == "_iterations" || path.substr(last) == "iterations")) {
      counting.emplace(path.substr(0, last));
    }
    for (const char* part : {"/_variables/", "/_learning_rate", "/_current_learning_rate"}) {
      if (const size_t at = path.find(part); at != path.npos) {
        with_list.emplace(path.substr(0, at + 1));
      }
    }
    if (const auto holder = optimizer_holding(path)) with_list.insert(cat(*holder, "/"));
  }
  for (const std::string& path : counting) {
    if (with_list.count(path) > 0) paths.insert(path);
  }
  return paths;
}

bool is_optimizer_state(const std::string& name, const std::set<std::string>& optimizers) {
  if (name.find(kSlotInfix) != std::string::npos) return true;
  if (optimizer_holding(name)) return false;
  std::string scope;
  for (const absl::string_view part : absl::StrSplit(name, '/')) {
    scope.append(part.data(), part.size()).append("/");
    if (names_optimizer(part) || optimizers.count(scope) > 0) return true;
  }
  return false;
}

}  // namespace

std::optional<std::string_view> optimizer_holding(std::string_view key) {
  const size_t at = key.find(cat("/", kOptimizersWeights, "/"));
  if (at == std::string_view::npos) return std::nullopt;
  return key.substr(0, at);
}

std::vector<bool> optimizer_state(const std::vector<LazyTensor>& tensors) {
  const std::set<std::string> optimizers = optimizer_paths(tensors);
  std::vector<bool> state;
  state.reserve(tensors.size());
  for (const LazyTensor& tensor : tensors) {
    state.push_back(is_optimizer_state(tensor.name, optimizers));
  }
  return state;
}

bool is_loop_state(const LazyTensor& tensor) {
  // A libtorch generator is a vector of bytes. So are some weights, which only the name tells
  // apart.
  const std::string last = tensor.name.substr(tensor.name.rfind('/') + 1);
  const bool is_generator = tensor.dtype == DType::kUInt8 && tensor.shape.rank() == 1 &&
                            (absl::StrContains(last, "rng") || ends_with(last, "generator"));
  return is_generator || is_bookkeeping(tensor.name) || tensor.dtype == DType::kString;
}

}  // namespace tfckpt::internal
