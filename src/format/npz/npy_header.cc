#include "format/npz/npy_header.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "absl/numeric/int128.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "format/wire.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

constexpr absl::string_view kNpyMagic = "\x93NUMPY";
constexpr uint64_t kMaxNpyHeaderBytes = 1 << 20;

// NumPy's code for a dtype is this letter and the element's size.
constexpr std::array<std::pair<DType, char>, 15> kNumpyKinds = {{
    {DType::kBool, 'b'},
    {DType::kInt8, 'i'},
    {DType::kInt16, 'i'},
    {DType::kInt32, 'i'},
    {DType::kInt64, 'i'},
    {DType::kUInt8, 'u'},
    {DType::kUInt16, 'u'},
    {DType::kUInt32, 'u'},
    {DType::kUInt64, 'u'},
    {DType::kFloat16, 'f'},
    {DType::kFloat32, 'f'},
    {DType::kFloat64, 'f'},
    {DType::kComplex64, 'c'},
    {DType::kComplex128, 'c'},
    {DType::kString, 'S'},
}};

std::optional<char> numpy_kind_of(DType dtype) {
  for (const auto& [known, kind] : kNumpyKinds) {
    if (known == dtype) return kind;
  }
  return std::nullopt;
}

// The few Python literals that a header holds. Each method takes one if it comes next.
class PythonLiterals {
 public:
  explicit PythonLiterals(absl::string_view text) : text_(text) {}

  bool at_end() const { return absl::StripLeadingAsciiWhitespace(text_).empty(); }

  bool token(absl::string_view token) {
    text_ = absl::StripLeadingAsciiWhitespace(text_);
    return absl::ConsumePrefix(&text_, token);
  }

  std::optional<std::string> string() {
    const char delimiter = token("'") ? '\'' : token("\"") ? '"' : '\0';
    const size_t end = text_.find(delimiter);
    if (delimiter == '\0' || end == text_.npos) return std::nullopt;
    const std::string value(text_.substr(0, end));
    text_.remove_prefix(end + 1);
    return value;
  }

  std::optional<bool> boolean() {
    if (token("True")) return true;
    return token("False") ? std::optional<bool>(false) : std::nullopt;
  }

  std::optional<Shape> shape() {
    if (!token("(")) return std::nullopt;
    Shape shape;
    for (bool more = true; !token(")"); more = token(",")) {
      const size_t digits = std::min(text_.find_first_not_of("0123456789"), text_.size());
      int64_t size = 0;
      if (!more || !absl::SimpleAtoi(text_.substr(0, digits), &size)) return std::nullopt;
      text_.remove_prefix(digits);
      token("L");  // From Python 2.
      shape.push_back(size);
    }
    return shape;
  }

 private:
  absl::string_view text_;
};

// NumPy records only the size of the types that the package ml_dtypes adds for JAX and TensorFlow.
absl::Status saved_without_type(const std::string& descr, const char* types, const char* view) {
  return absl::UnimplementedError(
      absl::StrCat("its NumPy dtype ", quote(descr), " is how NumPy saves ", types,
                   ", without naming the type; in Python, save array.view(ml_dtypes.", view,
                   ").astype('float32') instead, which loses nothing"));
}

absl::Status interpret_descr(const std::string& descr, NpyHeader& header) {
  absl::string_view code = descr;
  header.big_endian = absl::StartsWith(code, ">");
  code.remove_prefix(code.find_first_of("<>|=") == 0 ? 1 : 0);
  if (absl::StartsWith(code, "O")) {
    return absl::UnimplementedError(
        "it holds pickled Python objects, which can run code and are never loaded");
  }
  uint32_t size = 0;
  if (!code.empty() && absl::SimpleAtoi(code.substr(1), &size)) {
    header.unicode = code[0] == 'U';
    header.element_size = uint64_t{size} * (header.unicode ? 4 : 1);
    for (const auto& [dtype, kind] : kNumpyKinds) {
      const bool size_fits = dtype == DType::kString || dtype_size(dtype) == size;
      if (kind == (header.unicode ? 'S' : code[0]) && size_fits) header.dtype = dtype;
    }
  }
  if (header.dtype != DType::kInvalid) return absl::OkStatus();
  if (code == "V2") return saved_without_type(descr, "bfloat16", "bfloat16");
  if (code == "f1") return saved_without_type(descr, "float8_e5m2", "float8_e5m2");
  if (code == "V1") return saved_without_type(descr, "float8 and 4-bit types", "<its type>");
  return absl::UnimplementedError("its NumPy dtype " + quote(descr) + " has no counterpart here");
}

absl::Status parse_npy_dictionary(const std::string& text, NpyHeader& header) {
  const absl::Status garbled = absl::InvalidArgumentError("its .npy header is garbled");
  PythonLiterals python(text);
  std::optional<std::string> descr;
  std::optional<bool> fortran_order;
  std::optional<Shape> shape;
  if (!python.token("{")) return garbled;
  for (bool more = true; !python.token("}"); more = python.token(",")) {
    const std::optional<std::string> key = python.string();
    if (!more || !python.token(":")) return garbled;
    if (key == "descr" && (python.token("[") || python.token("("))) {
      return absl::UnimplementedError("it is a structured array");
    }
    const bool parsed = (key == "descr" && (descr = python.string())) ||
                        (key == "fortran_order" && (fortran_order = python.boolean())) ||
                        (key == "shape" && (shape = python.shape()));
    if (!parsed) return garbled;
  }
  if (!descr || !fortran_order || !shape || !python.at_end()) return garbled;
  header.fortran_order = *fortran_order;
  header.shape = *shape;
  return interpret_descr(*descr, header);
}

}  // namespace

absl::StatusOr<NpyHeader> read_npy_header(absl::FunctionRef<absl::Status(absl::Span<uint8_t>)> read,
                                          uint64_t size) {
  NpyHeader header;
  const auto take = [&](uint64_t count) -> absl::StatusOr<std::string> {
    if (count > size - header.size) return absl::InvalidArgumentError("it ends in its .npy header");
    std::string bytes(count, '\0');
    TFCKPT_RETURN_IF_ERROR(read(mutable_bytes_of(bytes)));
    header.size += count;
    return bytes;
  };
  TFCKPT_ASSIGN_OR_RETURN(const std::string start, take(kNpyMagic.size() + 2));
  if (!absl::StartsWith(start, kNpyMagic)) return absl::InvalidArgumentError("it is no .npy array");
  const int version = static_cast<uint8_t>(start[kNpyMagic.size()]);
  if (version < 1 || version > 3) {
    return absl::UnimplementedError(absl::StrCat("its .npy version, ", version, ", is unknown"));
  }
  TFCKPT_ASSIGN_OR_RETURN(const std::string length, take(version == 1 ? 2 : 4));
  const uint32_t text_size =
      version == 1 ? wire::load<uint16_t>(length.data()) : wire::load<uint32_t>(length.data());
  if (text_size > kMaxNpyHeaderBytes) {
    return absl::InvalidArgumentError("its .npy header is over the limit of 1.0 MiB");
  }
  TFCKPT_ASSIGN_OR_RETURN(const std::string text, take(text_size));
  TFCKPT_RETURN_IF_ERROR(parse_npy_dictionary(text, header));

  if (!header.shape.valid()) return absl::InvalidArgumentError("it has too many axes or elements");
  if (absl::uint128(header.element_size) * header.shape.num_elements() != size - header.size) {
    return absl::InvalidArgumentError(
        absl::StrCat("it has ", size - header.size, " bytes of elements, which is not the size of ",
                     dtype_name(header.dtype), " ", header.shape.to_string()));
  }
  return header;
}

uint64_t npy_strings_memory(uint64_t element_size, const Shape& shape) {
  const absl::uint128 bytes =
      absl::uint128(element_size + sizeof(std::string)) * shape.num_elements();
  return static_cast<uint64_t>(std::min<absl::uint128>(bytes, UINT64_MAX));
}

bool numpy_has(DType dtype) { return numpy_kind_of(dtype).has_value(); }

std::string npy_header_bytes(DType dtype, uint64_t element_size, const Shape& shape) {
  const std::string order_and_kind = {dtype_size(dtype) > 1 ? '<' : '|',
                                      numpy_kind_of(dtype).value_or('V')};
  std::string text = absl::StrCat("{'descr': '", order_and_kind, element_size,
                                  "', 'fortran_order': False, 'shape': (",
                                  absl::StrJoin(shape, ", "), shape.rank() == 1 ? ",), }" : "), }");
  // Spaces and a line feed align the elements to 64 bytes.
  const size_t used = kNpyMagic.size() + 4 + text.size() + 1;
  text += std::string((64 - used % 64) % 64, ' ') + "\n";
  std::string bytes(kNpyMagic);
  wire::put_fixed<uint16_t>(bytes, 1);  // Version 1.0.
  wire::put_fixed(bytes, static_cast<uint16_t>(text.size()));
  return bytes + text;
}

}  // namespace tfckpt::internal
