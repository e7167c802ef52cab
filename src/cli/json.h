// The JSON that --json prints. It spares the commands compiling nlohmann-json.

#ifndef TFCKPT_CLI_JSON_H_
#define TFCKPT_CLI_JSON_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include <type_traits>

#include "absl/status/status.h"

namespace tfckpt::cli {

// A value to print, as in `Json::object().set("name", name).set("step", 7)`.
//
// The result is valid JSON whatever goes in: a byte that is not UTF-8 becomes the
// text \xNN, and a number that is not finite "NaN", "Infinity" or "-Infinity".
class Json {
 public:
  static Json object();
  static Json array();
  // An array of the elements of any container, or of what a function or member makes of each.
  template <typename Container>
  static Json array_of(const Container& elements) {
    return array_of(elements, [](const auto& element) { return Json(element); });
  }
  template <typename Container, typename Convert>
  static Json array_of(const Container& elements, Convert convert) {
    Json json = array();
    for (const auto& element : elements) json.push(std::invoke(convert, element));
    return json;
  }

  // NOLINTBEGIN(google-explicit-constructor): plain values are JSON values.
  Json();  // null
  Json(std::string_view text);
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const char* text) : Json(std::string_view(text)) {}
  template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T>>>
  Json(T value) : Json(scalar(static_cast<Widened<T>>(value))) {}
  template <typename T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}
  // NOLINTEND(google-explicit-constructor)

  Json(Json&& other) noexcept;
  Json& operator=(Json&& other) noexcept;
  ~Json();

  // For an object, which keeps its keys in this order; a key is set only once.
  // Both return this value, ready to be chained or moved from.
  Json&& set(std::string_view key, Json value);
  // For an array.
  Json&& push(Json value);

  // On one line, in ASCII, with no spaces.
  std::string compact() const;
  // Indented, in ASCII, with a final line feed.
  void print(std::ostream& out) const;
  // The same for an object that has keys, with one more whose value is too large to
  // hold: `print_value` writes that.
  absl::Status print_with(std::ostream& out, std::string_view key,
                          const std::function<absl::Status()>& print_value) const;

 private:
  friend class JsonPrinter;

  template <typename T>
  using Widened = std::conditional_t<
      std::is_same_v<T, bool>, bool,
      std::conditional_t<std::is_floating_point_v<T>, double,
                         std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>>;
  static Json scalar(bool value);
  static Json scalar(double value);
  static Json scalar(int64_t value);
  static Json scalar(uint64_t value);

  struct Value;
  std::unique_ptr<Value> value_;
};

// Prints what Json::print() would, piece by piece, for a report that is too large to hold.
class JsonPrinter {
 public:
  explicit JsonPrinter(std::ostream& out) : out_(out) {}

  JsonPrinter& begin_object() { return begin('{', '}'); }
  JsonPrinter& begin_array() { return begin('[', ']'); }
  // Ends the innermost object or array. The text is complete once the outermost has ended.
  JsonPrinter& end();
  // Comes before each value of an object.
  JsonPrinter& key(std::string_view name);
  JsonPrinter& value(const Json& json);
  // As Json::array_of(), an element at a time.
  template <typename Container, typename Convert>
  JsonPrinter& array_of(const Container& elements, Convert convert) {
    begin_array();
    for (const auto& element : elements) value(std::invoke(convert, element));
    return end();
  }

 private:
  JsonPrinter& begin(char opener, char closer);
  void start_element();
  void new_line();

  std::ostream& out_;
  // Text that is not yet written.
  std::string pending_;
  // The brackets that will end what is open, the innermost last.
  std::string closers_;
  bool has_elements_ = false;
  bool after_key_ = false;
};

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_JSON_H_
