#include "cli/json.h"

#include <cmath>
#include <utility>

#include "cli/text.h"
#include "nlohmann/json.hpp"

namespace tfckpt::cli {
namespace {

using Tree = nlohmann::ordered_json;

}  // namespace

struct Json::Value {  // NOLINT(bugprone-exception-escape): only if memory runs out.
  static Json of(Tree tree) {
    Json json;
    json.value_->tree = std::move(tree);
    return json;
  }
  Tree tree;
};

Json::Json() : value_(std::make_unique<Value>()) {}
Json::Json(std::string_view text) : Json(Value::of(internal::escape_invalid_utf8(text))) {}
Json::Json(Json&& other) noexcept = default;
Json& Json::operator=(Json&& other) noexcept = default;
Json::~Json() = default;

Json Json::object() { return Value::of(Tree::object()); }
Json Json::array() { return Value::of(Tree::array()); }
Json Json::scalar(bool value) { return Value::of(value); }
Json Json::scalar(int64_t value) { return Value::of(value); }
Json Json::scalar(uint64_t value) { return Value::of(value); }
Json Json::scalar(double value) {
  if (std::isfinite(value)) return Value::of(value);
  return std::isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity";
}

Json&& Json::set(std::string_view key, Json value) {
  // Appended directly, since operator[] would search all the keys so far.
  value_->tree.get_ref<Tree::object_t&>().emplace_back(internal::escape_invalid_utf8(key),
                                                       std::move(value.value_->tree));
  return std::move(*this);
}

Json&& Json::push(Json value) {
  value_->tree.push_back(std::move(value.value_->tree));
  return std::move(*this);
}

std::string Json::compact() const { return value_->tree.dump(-1, ' ', /*ensure_ascii=*/true); }

void Json::print(std::ostream& out) const {
  out << value_->tree.dump(2, ' ', /*ensure_ascii=*/true) << '\n';
}

absl::Status Json::print_with(std::ostream& out, std::string_view key,
                              const std::function<absl::Status()>& print_value) const {
  const std::string text = value_->tree.dump(2, ' ', /*ensure_ascii=*/true);
  out << text.substr(0, text.rfind('\n')) << ",\n  " << Json(key).compact() << ": ";
  absl::Status status = print_value();
  if (status.ok()) out << "\n}\n";
  return status;
}

}  // namespace tfckpt::cli
