// A RestoreReport as text.

#include <ostream>

#include "base/format_text.h"
#include "base/text.h"
#include "saver/restore/metadata_changes.h"
#include "tfckpt/restorer.h"

namespace tfckpt {
namespace {

using internal::cat;
using internal::quote;

void print_names(std::string& text, const RestoreReport& report, std::string_view heading,
                 const std::vector<std::string>& names, bool only_noted = false) {
  if (names.empty()) return;
  text += cat("\n  ", heading, ": ", names.size());
  for (const std::string& name : names) {
    const auto note = report.notes.find(name);
    if (note != report.notes.end()) {
      text += cat("\n    ", quote(name), " (", note->second, ")");
    } else if (!only_noted) {
      text += cat("\n    ", quote(name));
    }
  }
}

}  // namespace

std::string RestoreReport::to_string() const {
  if (prefix.empty() && init_prefix.empty()) return "fresh start at step 0";
  std::string text = prefix.empty() ? cat("fresh start at step 0, with values from ", init_prefix)
                                    : cat("step ", step, " from ", prefix);
  text += internal::format_text(" (%.1f MB in %.3f s)", static_cast<double>(stats.bytes) / 1e6,
                                stats.elapsed.count());
  print_names(text, *this, "restored", restored, true);
  print_names(text, *this, "not in the checkpoint", missing);
  print_names(text, *this, "left out for their shape", mismatched);
  print_names(text, *this, "skipped", excluded);
  print_names(text, *this, "unused in the checkpoint", unused);
  if (!nan.empty()) text += cat("\n  turned NaN: ", internal::quote_list(nan));
  for (const MetadataChange& change : metadata_changes) {
    text += cat("\n  metadata ", quote(change.key), ": ", internal::describe_values(change));
  }
  for (const SkippedCheckpoint& damaged : skipped) {
    text += cat("\n  passed over ", damaged.prefix, ": ", damaged.status.message());
  }
  return text;
}

std::ostream& operator<<(std::ostream& out, const RestoreReport& report) {
  return out << report.to_string();
}

}  // namespace tfckpt
