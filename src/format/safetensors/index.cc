#include "format/safetensors/index.h"

#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "format/json.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::internal {
namespace {

// By the rules of any system, since an index travels between them.
bool stays_in_folder(const std::string& path) {
  if (path.find_first_of(std::string_view("\\:\0", 3)) != std::string::npos) return false;
  for (const absl::string_view part : absl::StrSplit(path, '/')) {
    if (part.empty() || part == "..") return false;
  }
  return true;
}

}  // namespace

bool is_model_index(std::string_view file_name) {
  return ends_with(file_name, ".index.json") ||
         (ends_with(file_name, ".json") &&
          absl::StrContains(to_absl(file_name), ".safetensors.index."));
}

bool is_model_shard(std::string_view file_name) {
  if (!ends_with(file_name, ".safetensors")) return false;
  const std::vector<absl::string_view> parts = absl::StrSplit(to_absl(file_name), '-');
  const size_t n = parts.size();
  uint32_t number = 0;
  uint32_t count = 0;
  // A variant's name may follow the count, as in "-of-00002.fp16.safetensors".
  return n >= 4 && parts[n - 2] == "of" && absl::SimpleAtoi(parts[n - 3], &number) &&
         absl::SimpleAtoi(parts[n - 1].substr(0, parts[n - 1].find('.')), &count) && count > 1;
}

absl::StatusOr<ModelIndex> parse_model_index(std::string_view json) {
  ModelIndex index;
  std::string section;
  std::string key;
  TFCKPT_RETURN_IF_ERROR(parse_json(json, [&](const JsonEvent& event) {
    const auto problem = [&](const std::string& what) {
      return absl::InvalidArgumentError(cat("its weight_map gives ", quote(key), " ", what));
    };
    if (event.kind == JsonEvent::kKey) {
      if (event.depth <= 2) (event.depth == 1 ? section : key) = event.text;
    } else if (event.depth == 2 && section == "metadata") {
      if (event.kind == JsonEvent::kString) index.metadata[key] = event.text;
    } else if (event.depth == 2 && section == "weight_map") {
      if (event.kind != JsonEvent::kString) return problem("no file's name");
      if (!stays_in_folder(event.text)) {
        return problem(cat("the file ", quote(event.text), ", which is not inside its folder"));
      }
      if (!index.weight_map.emplace(key, event.text).second) return problem("twice");
    }
    return absl::OkStatus();
  }));
  if (index.weight_map.empty()) return absl::InvalidArgumentError("it has no weight_map");
  return index;
}

std::string encode_model_index(const std::map<std::string, std::string>& weight_map,
                               uint64_t total_size) {
  const auto add_line = [](std::string* out, const auto& pair) {
    absl::StrAppend(out, "    ", json_string(pair.first), ": ", json_string(pair.second));
  };
  return cat("{\n  \"metadata\": {\n    \"total_size\": ", total_size,
             "\n  },\n  \"weight_map\": {\n", absl::StrJoin(weight_map, ",\n", add_line),
             "\n  }\n}\n");
}

}  // namespace tfckpt::internal
