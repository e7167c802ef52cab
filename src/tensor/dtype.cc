#include "tfckpt/dtype.h"

#include <array>
#include <ostream>

#include "base/text.h"

namespace tfckpt {
namespace {

struct DTypeRow {
  std::string_view name;
  std::string_view enum_name;
  size_t size;
  bool floating;
};

// Indexed by TensorFlow's number.
constexpr std::array<DTypeRow, 35> kDTypeRows = {{
    {"invalid", "DT_INVALID", 0, false},
    {"float32", "DT_FLOAT", 4, true},
    {"float64", "DT_DOUBLE", 8, true},
    {"int32", "DT_INT32", 4, false},
    {"uint8", "DT_UINT8", 1, false},
    {"int16", "DT_INT16", 2, false},
    {"int8", "DT_INT8", 1, false},
    {"string", "DT_STRING", 0, false},
    {"complex64", "DT_COMPLEX64", 8, false},
    {"int64", "DT_INT64", 8, false},
    {"bool", "DT_BOOL", 1, false},
    {"qint8", "DT_QINT8", 1, false},
    {"quint8", "DT_QUINT8", 1, false},
    {"qint32", "DT_QINT32", 4, false},
    {"bfloat16", "DT_BFLOAT16", 2, true},
    {"qint16", "DT_QINT16", 2, false},
    {"quint16", "DT_QUINT16", 2, false},
    {"uint16", "DT_UINT16", 2, false},
    {"complex128", "DT_COMPLEX128", 16, false},
    {"float16", "DT_HALF", 2, true},
    {"resource", "DT_RESOURCE", 0, false},
    {"variant", "DT_VARIANT", 0, false},
    {"uint32", "DT_UINT32", 4, false},
    {"uint64", "DT_UINT64", 8, false},
    {"float8_e5m2", "DT_FLOAT8_E5M2", 1, true},
    {"float8_e4m3fn", "DT_FLOAT8_E4M3FN", 1, true},
    {"float8_e4m3fnuz", "DT_FLOAT8_E4M3FNUZ", 1, true},
    {"float8_e4m3b11fnuz", "DT_FLOAT8_E4M3B11FNUZ", 1, true},
    {"float8_e5m2fnuz", "DT_FLOAT8_E5M2FNUZ", 1, true},
    {"int4", "DT_INT4", 1, false},
    {"uint4", "DT_UINT4", 1, false},
    {"int2", "DT_INT2", 1, false},
    {"uint2", "DT_UINT2", 1, false},
    {"float4_e2m1fn", "DT_FLOAT4_E2M1FN", 1, true},
    {"float8_e8m0fnu", "DT_FLOAT8_E8M0FNU", 1, true},
}};

const DTypeRow* dtype_row(DType dtype) {
  const auto number = static_cast<size_t>(dtype);
  return number < kDTypeRows.size() ? &kDTypeRows[number] : nullptr;
}

}  // namespace

std::string dtype_name(DType dtype) {
  const DTypeRow* row = dtype_row(dtype);
  return row ? std::string(row->name) : internal::cat("dtype_", static_cast<int>(dtype));
}

std::string dtype_enum_name(DType dtype) {
  const DTypeRow* row = dtype_row(dtype);
  return row ? std::string(row->enum_name) : internal::cat("DT_", static_cast<int>(dtype));
}

std::optional<DType> dtype_from_name(std::string_view name) {
  for (size_t number = 1; number < kDTypeRows.size(); ++number) {
    const DTypeRow& row = kDTypeRows[number];
    const auto dtype = static_cast<DType>(number);
    if ((name == row.name || name == row.enum_name) && (row.size > 0 || holds_strings(dtype))) {
      return dtype;
    }
  }
  return std::nullopt;
}

size_t dtype_size(DType dtype) {
  const DTypeRow* row = dtype_row(dtype);
  return row ? row->size : 0;
}

bool is_floating(DType dtype) {
  const DTypeRow* row = dtype_row(dtype);
  return row != nullptr && row->floating;
}

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << dtype_name(dtype); }

}  // namespace tfckpt
