#include "inspect/element_format.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "absl/strings/str_cat.h"
#include "base/format_text.h"
#include "inspect/float_format.h"
#include "tensor/numbers.h"

namespace tfckpt::internal {
namespace {

std::string integer_text(DType dtype, const void* element) {
  return format_text("%d", integer_at(dtype, element));
}

class BoolElements final : public ElementFormat {
 public:
  std::string scalar(const void* element) const override {
    return *static_cast<const uint8_t*>(element) != 0 ? "True" : "False";
  }
  std::string padded(const void* element) const override {
    return format_text("%5s", scalar(element));
  }
};

class IntegerElements final : public ElementFormat {
 public:
  IntegerElements(DType dtype, char sign) : dtype_(dtype), sign_(sign) {}

  std::string scalar(const void* element) const override { return integer_text(dtype_, element); }
  int passes() const override { return 1; }
  void measure(int /*pass*/, const void* element) override {
    const std::string text = signed_text(element);
    any_negative_ = any_negative_ || text[0] == '-';
    width_ = std::max(width_, static_cast<int>(text.size()));
  }
  void end_pass(int /*pass*/) override {
    if (sign_ == ' ' && !any_negative_) ++width_;
  }
  std::string padded(const void* element) const override {
    return format_text("%*s", width_, signed_text(element));
  }

 private:
  std::string signed_text(const void* element) const {
    const std::string text = scalar(element);
    return sign_ == '+' && text[0] != '-' ? "+" + text : text;
  }

  const DType dtype_;
  const char sign_;
  bool any_negative_ = false;
  int width_ = 0;
};

class FloatElements final : public ElementFormat {
 public:
  FloatElements(DType dtype, const PrintOptions& options)
      : dtype_(dtype), column_(dtype, options, options.sign) {}

  std::string scalar(const void* element) const override {
    return float_scalar_text(value(element), dtype_, ".0");
  }
  int passes() const override { return FloatColumn::kPasses; }
  void measure(int pass, const void* element) override { column_.measure(pass, value(element)); }
  void end_pass(int pass) override { column_.end_pass(pass); }
  std::string padded(const void* element) const override { return column_.padded(value(element)); }

 private:
  double value(const void* element) const { return real_at(dtype_, element); }

  const DType dtype_;
  FloatColumn column_;
};

class ComplexElements final : public ElementFormat {
 public:
  ComplexElements(DType part, const PrintOptions& options)
      : part_(part), reals_(part, options, options.sign), imaginaries_(part, options, '+') {}

  std::string scalar(const void* element) const override {
    const std::string first = float_scalar_text(real(element), part_, "");
    const std::string second = float_scalar_text(imaginary(element), part_, "") + "j";
    if (first == "0") return second;
    return absl::StrCat("(", first, second[0] == '-' ? "" : "+", second, ")");
  }
  int passes() const override { return FloatColumn::kPasses; }
  void measure(int pass, const void* element) override {
    reals_.measure(pass, real(element));
    imaginaries_.measure(pass, imaginary(element));
  }
  void end_pass(int pass) override {
    reals_.end_pass(pass);
    imaginaries_.end_pass(pass);
  }
  std::string padded(const void* element) const override {
    std::string second = imaginaries_.padded(imaginary(element));
    second.insert(second.find_last_not_of(' ') + 1, "j");
    return reals_.padded(real(element)) + second;
  }

 private:
  double real(const void* element) const { return real_at(part_, element); }
  double imaginary(const void* element) const {
    return real(static_cast<const uint8_t*>(element) + dtype_size(part_));
  }

  const DType part_;
  FloatColumn reals_;
  FloatColumn imaginaries_;
};

// The types that the ml_dtypes package adds to NumPy, which neither pads nor configures them.
class ExtensionElements final : public ElementFormat {
 public:
  explicit ExtensionElements(DType dtype) : dtype_(dtype) {}

  std::string scalar(const void* element) const override {
    if (!is_floating(dtype_)) return integer_text(dtype_, element);
    const double value = real_at(dtype_, element);
    return std::isnan(value) ? "nan" : format_text("%g", value);
  }

 private:
  const DType dtype_;
};

// As Python writes a bytes object.
class StringElements final : public ElementFormat {
 public:
  std::string scalar(const void* element) const override {
    const auto& bytes = *static_cast<const std::string*>(element);
    const bool only_apostrophes =
        bytes.find('\'') != std::string::npos && bytes.find('"') == std::string::npos;
    const char delimiter = only_apostrophes ? '"' : '\'';
    std::string text = {'b', delimiter};
    for (const char c : bytes) {
      if (c == delimiter || c == '\\') {
        text += {'\\', c};
      } else if (c == '\n' || c == '\r' || c == '\t') {
        text += c == '\n' ? "\\n" : c == '\r' ? "\\r" : "\\t";
      } else if (c >= ' ' && c <= '~') {
        text += c;
      } else {
        text += format_text("\\x%02x", static_cast<uint8_t>(c));
      }
    }
    return text + delimiter;
  }
};

}  // namespace

absl::Status check_print_options(const PrintOptions& options) {
  if (options.precision < 0 || options.precision > 1000) {
    return absl::InvalidArgumentError(
        absl::StrCat("precision is ", options.precision, " but must be from 0 to 1000"));
  }
  if (options.edgeitems < 0) return absl::InvalidArgumentError("edgeitems must not be negative");
  if (options.sign != '-' && options.sign != '+' && options.sign != ' ') {
    return absl::InvalidArgumentError("sign must be '-', '+' or ' '");
  }
  return absl::OkStatus();
}

std::unique_ptr<ElementFormat> ElementFormat::of(DType dtype, const PrintOptions& options) {
  switch (dtype) {
    case DType::kBool:
      return std::make_unique<BoolElements>();
    case DType::kString:
      return std::make_unique<StringElements>();
    case DType::kFloat16:
    case DType::kFloat32:
    case DType::kFloat64:
      return std::make_unique<FloatElements>(dtype, options);
    case DType::kComplex64:
    case DType::kComplex128:
      return std::make_unique<ComplexElements>(part_of(dtype), options);
    case DType::kInt4:
    case DType::kUInt4:
    case DType::kInt2:
    case DType::kUInt2:
      return std::make_unique<ExtensionElements>(dtype);
    default:
      if (is_floating(dtype)) return std::make_unique<ExtensionElements>(dtype);
      if (dtype_size(dtype) > 0) return std::make_unique<IntegerElements>(dtype, options.sign);
      return nullptr;
  }
}

}  // namespace tfckpt::internal
