#include "cli/json.h"

#include <cmath>
#include <utility>

#include "cli/text.h"
#include "nlohmann/json.hpp"

namespace tfckpt::cli {
namespace {

using Tree = nlohmann::ordered_json;

class EventForwarder final : public Tree::json_sax_t {
 public:
  explicit EventForwarder(const std::function<absl::Status(const JsonEvent&)>& visit)
      : visit_(visit) {}

  const absl::Status& status() const { return status_; }

  bool null() override { return emit({JsonEvent::kNull, depth_, ""}); }
  bool boolean(bool /*value*/) override { return other(); }
  bool number_integer(int64_t /*value*/) override { return other(); }
  bool number_unsigned(uint64_t value) override {
    return emit({JsonEvent::kUnsigned, depth_, "", value});
  }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return other(); }
  bool binary(Tree::binary_t& /*value*/) override { return other(); }
  bool string(std::string& text) override { return emit({JsonEvent::kString, depth_, text}); }
  bool key(std::string& text) override { return emit({JsonEvent::kKey, depth_, text}); }
  bool start_object(size_t /*size*/) override { return emit({JsonEvent::kObject, depth_++, ""}); }
  bool start_array(size_t /*size*/) override { return emit({JsonEvent::kArray, depth_++, ""}); }
  bool end_object() override { return emit({JsonEvent::kEnd, --depth_, ""}); }
  bool end_array() override { return end_object(); }

  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const Tree::exception& error) override {
    // The message opens with "[json.exception.<id>] ", and may quote a long token.
    const std::string_view message = error.what();
    status_ = absl::InvalidArgumentError(printable(message.substr(message.find(' ') + 1, 200)));
    return false;
  }

 private:
  bool other() { return emit({JsonEvent::kOther, depth_, ""}); }
  bool emit(const JsonEvent& event) {
    status_ = visit_(event);
    return status_.ok();
  }

  const std::function<absl::Status(const JsonEvent&)>& visit_;
  size_t depth_ = 0;
  absl::Status status_;
};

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

absl::Status parse_json(std::string_view text,
                        const std::function<absl::Status(const JsonEvent&)>& visit) {
  // The parser would take a NUL for the end of the text.
  if (text.find('\0') != std::string_view::npos) {
    return absl::InvalidArgumentError("parse error: it holds a NUL byte");
  }
  EventForwarder forwarder(visit);
  Tree::sax_parse(text.data(), text.data() + text.size(), &forwarder);
  return forwarder.status();
}

}  // namespace tfckpt::cli
