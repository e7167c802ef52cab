#include "cli/metadata_report.h"

#include <string>

#include "cli/table.h"
#include "cli/text.h"

namespace tfckpt::cli {

Json metadata_json(const Metadata& metadata) {
  Json json = Json::object();
  for (const auto& [key, value] : metadata) json.set(key, value);
  return json;
}

void print_metadata(const Metadata& metadata, std::ostream& out) {
  if (metadata.empty()) return;
  Table table({{"METADATA"}, {"VALUE"}});
  for (const auto& [key, value] : metadata) table.add_row({key, quote(value)});
  table.print(out << "\n");
}

void print_metadata_changes(const std::vector<MetadataChange>& changes, std::ostream& out) {
  if (changes.empty()) return;
  Table table({{"METADATA"}, {"CHANGE"}});
  for (const MetadataChange& change : changes) {
    table.add_row({change.key, internal::describe_values(change)});
  }
  table.print(out << "\n");
}

void print_metadata_history(const std::vector<CheckpointInfo>& checkpoints, std::ostream& out) {
  Table table({{"FROM"}, {"METADATA"}, {"VALUE"}});
  bool any = false;
  const Metadata none;
  const Metadata* before = &none;
  for (const CheckpointInfo& info : checkpoints) {
    if (!info.status.ok()) continue;
    for (const MetadataChange& change : internal::compare_metadata(*before, info.metadata)) {
      table.add_row({info.prefix, change.key, change.after ? quote(*change.after) : "none"});
      any = true;
    }
    before = &info.metadata;
  }
  if (any) table.print(out << "\n");
}

}  // namespace tfckpt::cli
