#include "format/safetensors/header.h"

#include <array>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/format_count.h"
#include "base/text.h"
#include "format/json.h"
#include "format/wire.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

constexpr std::array<std::pair<DType, const char*>, 19> kSafetensorsDTypes = {{
    {DType::kBool, "BOOL"},
    {DType::kInt8, "I8"},
    {DType::kInt16, "I16"},
    {DType::kInt32, "I32"},
    {DType::kInt64, "I64"},
    {DType::kUInt8, "U8"},
    {DType::kUInt16, "U16"},
    {DType::kUInt32, "U32"},
    {DType::kUInt64, "U64"},
    {DType::kFloat16, "F16"},
    {DType::kBFloat16, "BF16"},
    {DType::kFloat32, "F32"},
    {DType::kFloat64, "F64"},
    {DType::kComplex64, "C64"},
    {DType::kFloat8E5M2, "F8_E5M2"},
    {DType::kFloat8E4M3FN, "F8_E4M3"},
    {DType::kFloat8E5M2FNUZ, "F8_E5M2FNUZ"},
    {DType::kFloat8E4M3FNUZ, "F8_E4M3FNUZ"},
    {DType::kFloat8E8M0FNU, "F8_E8M0"},
}};

// Depth 0 is the header, 1 its names and their objects, 2 their fields, 3 the numbers in those.
class SafetensorsHeaderParser {
 public:
  absl::Status visit(const JsonEvent& event) {
    constexpr size_t kDeepest = 64;
    if (event.depth > kDeepest) return problem("is nested too deeply");
    if (event.kind == JsonEvent::kKey) {
      if (event.depth <= 2) (event.depth == 1 ? name_ : field_) = event.text;
      return absl::OkStatus();
    }
    if (event.depth == 0) {
      return event.kind == JsonEvent::kObject || event.kind == JsonEvent::kEnd
                 ? absl::OkStatus()
                 : absl::InvalidArgumentError("the JSON is not an object");
    }
    if (name_ == kSafetensorsMetadataKey) return visit_metadata(event);
    return event.depth == 1 ? visit_entry(event) : visit_field(event);
  }

  SafetensorsHeader take() { return std::move(header_); }

 private:
  using Numbers = std::optional<std::vector<int64_t>>;

  absl::Status visit_metadata(const JsonEvent& event) {
    if (event.depth == 2 && event.kind == JsonEvent::kString) {
      header_.metadata[field_] = event.text;
    } else if (event.depth != 1 ||
               (event.kind != JsonEvent::kObject && event.kind != JsonEvent::kEnd &&
                event.kind != JsonEvent::kNull)) {
      return problem("is not a map of strings");
    }
    return absl::OkStatus();
  }

  absl::Status visit_entry(const JsonEvent& event) {
    if (event.kind == JsonEvent::kObject) {
      dtype_.reset();
      shape_.reset();
      offsets_.reset();
      return absl::OkStatus();
    }
    if (event.kind != JsonEvent::kEnd) return problem("is not an object");
    if (!dtype_ || !shape_ || !offsets_) return problem("lacks dtype, shape or data_offsets");
    if (offsets_->size() != 2 || (*offsets_)[0] > (*offsets_)[1]) {
      return problem("has data_offsets that are not a begin and an end");
    }
    if (!Shape(*shape_).valid()) return problem("has too many elements");
    header_.entries.push_back({name_, *dtype_, *shape_, static_cast<uint64_t>((*offsets_)[0]),
                               static_cast<uint64_t>((*offsets_)[1])});
    return absl::OkStatus();
  }

  absl::Status visit_field(const JsonEvent& event) {
    if (field_ == "shape") return visit_numbers(event, shape_);
    if (field_ == "data_offsets") return visit_numbers(event, offsets_);
    if (field_ == "dtype") {
      if (event.kind != JsonEvent::kString || dtype_) return problem("does not have one dtype");
      dtype_ = event.text;
    }
    return absl::OkStatus();
  }

  absl::Status visit_numbers(const JsonEvent& event, Numbers& numbers) {
    constexpr uint64_t kLargest = std::numeric_limits<int64_t>::max();
    if (event.depth == 2 && event.kind == JsonEvent::kArray && !numbers) {
      numbers.emplace();
    } else if (event.kind == JsonEvent::kUnsigned && event.depth == 3 && event.number <= kLargest) {
      if (numbers->size() == Shape::kMaxRank) {
        return problem(absl::StrCat("has more than ", Shape::kMaxRank, " numbers in ", field_));
      }
      numbers->push_back(static_cast<int64_t>(event.number));
    } else if (event.kind != JsonEvent::kEnd) {
      return problem(absl::StrCat("does not have one list of sizes for ", field_));
    }
    return absl::OkStatus();
  }

  absl::Status problem(const std::string& what) const {
    return absl::InvalidArgumentError(absl::StrCat(quote(name_), " ", what));
  }

  SafetensorsHeader header_;
  std::string name_;
  std::string field_;
  std::optional<std::string> dtype_;
  Numbers shape_;
  Numbers offsets_;
};

}  // namespace

std::optional<std::string> safetensors_dtype_name(DType dtype) {
  for (const auto& [known, name] : kSafetensorsDTypes) {
    if (known == dtype) return name;
  }
  return std::nullopt;
}

DType dtype_from_safetensors_name(std::string_view name) {
  for (const auto& [dtype, known] : kSafetensorsDTypes) {
    if (known == name) return dtype;
  }
  return DType::kInvalid;
}

absl::StatusOr<SafetensorsHeader> parse_safetensors_json(std::string_view json) {
  SafetensorsHeaderParser parser;
  TFCKPT_RETURN_IF_ERROR(
      parse_json(json, [&parser](const JsonEvent& event) { return parser.visit(event); }));
  return parser.take();
}

absl::StatusOr<std::string> encode_safetensors_header(const SafetensorsHeader& header) {
  std::vector<std::string> members;
  if (!header.metadata.empty()) {
    const auto add_pair = [](std::string* out, const auto& pair) {
      absl::StrAppend(out, json_string(pair.first), ":", json_string(pair.second));
    };
    members.push_back(cat(json_string(kSafetensorsMetadataKey), ":{",
                          absl::StrJoin(header.metadata, ",", add_pair), "}"));
  }
  for (const SafetensorsEntry& entry : header.entries) {
    members.push_back(cat(json_string(entry.name), R"(:{"dtype":")", entry.dtype, R"(","shape":[)",
                          absl::StrJoin(entry.shape, ","), R"(],"data_offsets":[)", entry.begin,
                          ",", entry.end, "]}"));
  }
  std::string json = cat("{", absl::StrJoin(members, ","), "}");
  json.resize((json.size() + 7) / 8 * 8, ' ');
  if (json.size() > kMaxSafetensorsJsonBytes) {
    return absl::ResourceExhaustedError(cat("the header would take ", format_count(json.size()),
                                            " bytes; safetensors allows ",
                                            format_count(kMaxSafetensorsJsonBytes)));
  }
  std::string bytes;
  wire::put_fixed<uint64_t>(bytes, json.size());
  return bytes + json;
}

}  // namespace tfckpt::internal
