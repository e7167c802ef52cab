#include "tfckpt/history.h"

#include <algorithm>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/commands.h"
#include "cli/figures.h"
#include "cli/json.h"
#include "cli/metadata_report.h"
#include "cli/run_checkpoints.h"
#include "cli/table.h"
#include "cli/tensor_list.h"
#include "cli/text.h"
#include "tfckpt/checkpoint_state.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

std::string checkpoint_notes(const CheckpointInfo& info, bool has_state) {
  std::vector<std::string> notes = info.kept_because;
  if (notes.empty()) notes.emplace_back("goes at the next save");
  if (has_state && !info.listed) notes.emplace_back("unlisted");
  if (!info.nan.empty()) notes.push_back("NaN in " + quote_list(info.nan, 2));
  if (!info.status.ok()) notes.push_back(absl::StrCat("damaged: ", info.status.message()));
  return absl::StrJoin(notes, ", ");
}

class HistoryCommand final : public Command {
 public:
  Usage usage() override {
    Usage usage("history", "List a run's checkpoints: step, size, metrics and why each is kept",
                "Oldest first. An unlisted checkpoint is on disk but not in the state file. Where "
                "checkpoints share files, ADDS is what each adds on disk. It is "
                "safe to run beside training.");
    usage.argument("DIR", directory_, "A training directory.");
    add_latest_filename_option(usage, options_);
    return usage
        .note(
            "The notes say why each checkpoint stays: it is latest, recent or pinned; a rule keeps "
            "it (\"lowest loss\", \"every 1000 steps\"); the run has gone NaN since (\"last "
            "finite\", \"before more NaN\"); or it is awaiting an evaluator's metric. One with no "
            "reason goes at the next save.")
        .note(
            "\"Kept for good\" means that somebody else listed or unlisted it, or that a damaged "
            "ledger or release 0.1 left no reason. \"Left behind\" means that it is beyond a "
            "rewind, or was found damaged. \"Not in the run's record\" means that neither the "
            "state file nor the ledger names it.")
        .json_flag(json_,
                   "directory and checkpoints (prefix, step, timestamp, bytes, metrics, metadata, "
                   "nan, latest, pinned, listed, kept_because, added_bytes, error)")
        .example("What there is to resume from.", "runs/mnist");
  }

  absl::StatusOr<Exit> run(Console& console) override {
    TFCKPT_ASSIGN_OR_RETURN(const auto checkpoints, list_checkpoints(directory_, options_));
    const absl::Status state = get_checkpoint_state(directory_, options_.latest_filename).status();
    if (!state.ok() && !checkpoints.empty()) {
      console.warn(absl::StrCat(state.message(), "; `tfckpt repair` rebuilds the state file"));
    }
    if (json_) {
      Json::object()
          .set("directory", directory_)
          .set("checkpoints", Json::array_of(checkpoints, checkpoint_json))
          .print(console.out());
    } else {
      print_text(checkpoints, state.ok(), console.out());
    }
    return Exit::kSuccess;
  }

 private:
  void print_text(const std::vector<CheckpointInfo>& checkpoints, bool has_state,
                  std::ostream& out) const {
    std::vector<Table::Column> columns = {{"CHECKPOINT"},
                                          {"STEP", Table::kRight},
                                          {"SAVED"},
                                          {"SIZE", Table::kRight},
                                          {"ADDS", Table::kRight}};
    const bool any_shares =
        std::any_of(checkpoints.begin(), checkpoints.end(),
                    [](const auto& info) { return info.added_bytes != info.bytes; });
    std::set<std::string> metrics;
    for (const CheckpointInfo& info : checkpoints) {
      for (const auto& [name, value] : info.metrics) metrics.insert(name);
    }
    for (const std::string& name : metrics) columns.push_back({name, Table::kRight});
    columns.push_back({"NOTE"});

    Table table(std::move(columns));
    uint64_t bytes = 0;
    for (const CheckpointInfo& info : checkpoints) {
      std::vector<std::string> row = {info.prefix, info.step ? absl::StrCat(*info.step) : "",
                                      info.timestamp > 0 ? format_time(info.timestamp) : "",
                                      format_bytes(info.bytes),
                                      any_shares ? format_bytes(info.added_bytes) : ""};
      for (const std::string& name : metrics) {
        row.push_back(info.metrics.count(name) > 0 ? format_number(info.metrics.at(name)) : "");
      }
      row.push_back(checkpoint_notes(info, has_state));
      table.add_row(std::move(row));
      bytes = saturating_add(bytes, info.added_bytes);
    }
    table.print(out);
    print_metadata_history(checkpoints, out);
    out << (checkpoints.empty() ? "" : "\n") << printable(directory_) << ": "
        << count_of(checkpoints.size(), "checkpoint") << ", " << format_bytes(bytes) << "\n";
  }

  std::string directory_;
  DirectoryOptions options_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_history_command() { return std::make_unique<HistoryCommand>(); }

}  // namespace tfckpt::cli
