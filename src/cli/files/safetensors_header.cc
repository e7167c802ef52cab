#include "cli/files/safetensors_header.h"

#include <limits>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "cli/json.h"
#include "cli/text.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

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

absl::StatusOr<SafetensorsHeader> parse_safetensors_header(std::string_view json) {
  SafetensorsHeaderParser parser;
  TFCKPT_RETURN_IF_ERROR(
      parse_json(json, [&parser](const JsonEvent& event) { return parser.visit(event); }));
  return parser.take();
}

}  // namespace tfckpt::cli
