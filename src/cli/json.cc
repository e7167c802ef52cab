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

JsonPrinter& JsonPrinter::begin(char opener, char closer) {
  start_element();
  pending_ += opener;
  closers_ += closer;
  has_elements_ = false;
  return *this;
}

JsonPrinter& JsonPrinter::end() {
  const char closer = closers_.back();
  closers_.pop_back();
  if (std::exchange(has_elements_, true)) new_line();
  pending_ += closer;
  if (closers_.empty()) out_ << std::exchange(pending_, {}) << '\n';
  return *this;
}

JsonPrinter& JsonPrinter::key(std::string_view name) {
  value(name);
  pending_ += ": ";
  after_key_ = true;
  return *this;
}

JsonPrinter& JsonPrinter::value(const Json& json) {
  start_element();
  for (const char c : json.value_->tree.dump(2, ' ', /*ensure_ascii=*/true)) {
    c == '\n' ? new_line() : pending_.push_back(c);
  }
  return *this;
}

void JsonPrinter::start_element() {
  constexpr size_t kMostPendingBytes = size_t{64} << 10;
  if (pending_.size() > kMostPendingBytes) out_ << std::exchange(pending_, {});
  if (std::exchange(after_key_, false) || closers_.empty()) return;
  if (std::exchange(has_elements_, true)) pending_ += ',';
  new_line();
}

void JsonPrinter::new_line() { pending_.append(1, '\n').append(2 * closers_.size(), ' '); }

}  // namespace tfckpt::cli
