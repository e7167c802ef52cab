#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/commands.h"
#include "cli/figures.h"
#include "cli/json.h"
#include "cli/run_checkpoints.h"
#include "cli/table.h"
#include "cli/text.h"
#include "tfckpt/history.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

// From "loss" or "loss=3".
absl::Status add_best_rule(const std::string& word, Best best, std::vector<KeepBest>& rules) {
  const size_t equals = word.rfind('=');
  KeepBest rule{word.substr(0, equals), 1, best};
  if (rule.metric.empty() ||
      (equals != std::string::npos &&
       (!absl::SimpleAtoi(word.substr(equals + 1), &rule.count) || rule.count < 1))) {
    return absl::InvalidArgumentError(
        absl::StrCat(quote(word), " is not a metric, or one with a count above 0, as in loss=3"));
  }
  rules.push_back(rule);
  return absl::OkStatus();
}

class PruneCommand final : public Command {
 public:
  Usage usage() override {
    Usage usage("prune", "Delete old checkpoints by the retention rules",
                "The latest, the last finite and the pinned always stay, and so does what an "
                "earlier rule keeps. On a file system only --dry-run works while a Saver owns the "
                "directory.");
    usage.argument("DIR", directory_, "A training directory.")
        .option("--keep", "N", keep_, "Keep the N most recent. It must be given.")
        .option("--keep-every-steps", "N", options_.keep_checkpoint_every_n_steps,
                "Keep for good those whose step is a multiple of N.")
        .option("--keep-every-hours", "H", options_.keep_checkpoint_every_n_hours,
                "Keep one for good every H hours.")
        .option("--keep-lowest", "METRIC[=N]", lowest_,
                "Keep the one, or the N, in which METRIC is lowest.", Arity::kRepeated)
        .option("--keep-highest", "METRIC[=N]", highest_, "The same for the highest.",
                Arity::kRepeated)
        .flag("--forget-rules", options_.forget_rules,
              "Go by these rules alone, also for checkpoints that the run has no record of.")
        .flag("--left-behind", options_.left_behind,
              "Also delete what a rewind left behind, or a Saver found damaged.")
        .flag("-n,--dry-run", options_.dry_run, "Only say what would be deleted.");
    add_latest_filename_option(usage, directory_options_);
    return usage
        .note(
            "Only checkpoints with the prefix of the latest are touched, and none goes in favour "
            "of one whose files are missing or short. Except in a dry run, the latest and the last "
            "finite are read in full first, and must be sound. Without --forget-rules, giving a "
            "rule again for fewer frees nothing. A metric that no checkpoint has is an error. In a "
            "bucket, --left-behind spares the steps that the run has not passed again, since a "
            "late removal could hit a new save of one.")
        .note(
            "The space reported is that of the files that lose their last hard link. A symbolic "
            "link is removed, and the file that it leads to stays.")
        .json_flag(
            json_,
            "directory, dry_run, deleted and kept (as the checkpoints of history), and freed_bytes")
        .example("What keeping two would free.", "runs/mnist --keep 2 --dry-run")
        .example("Thin out a finished run.",
                 "runs/mnist --keep 1 --keep-lowest loss=3 --forget-rules");
  }

  absl::StatusOr<Exit> run(Console& console) override {
    // A Saver takes 0 for all, and a person might for none.
    if (keep_ < 1) return absl::InvalidArgumentError("give --keep N, with 1 or more");
    options_.latest_filename = directory_options_.latest_filename;
    options_.max_to_keep =
        static_cast<int>(std::min<int64_t>(keep_, std::numeric_limits<int>::max()));
    for (const std::string& word : lowest_)
      TFCKPT_RETURN_IF_ERROR(add_best_rule(word, Best::kLowest, options_.keep_best));
    for (const std::string& word : highest_)
      TFCKPT_RETURN_IF_ERROR(add_best_rule(word, Best::kHighest, options_.keep_best));
    TFCKPT_ASSIGN_OR_RETURN(const PruneReport report, prune_checkpoints(directory_, options_));
    if (json_) {
      Json::object()
          .set("directory", directory_)
          .set("dry_run", options_.dry_run)
          .set("deleted", Json::array_of(report.deleted, checkpoint_json))
          .set("kept", Json::array_of(report.kept, checkpoint_json))
          .set("freed_bytes", report.freed_bytes)
          .print(console.out());
    } else {
      print_text(report, console.out());
    }
    return Exit::kSuccess;
  }

 private:
  void print_text(const PruneReport& report, std::ostream& out) const {
    const bool dry = options_.dry_run;
    Table table({{""}, {""}, {"", Table::kRight}, {""}});
    for (const CheckpointInfo& info : report.deleted)
      table.add_row({dry ? "delete" : "deleted", info.prefix, format_bytes(info.bytes)});
    for (const CheckpointInfo& info : report.kept) {
      table.add_row({dry ? "keep" : "kept", info.prefix, format_bytes(info.bytes),
                     absl::StrJoin(info.kept_because, ", ")});
    }
    table.print(out);
    out << (dry ? "\nWould delete " : "\nDeleted ") << count_of(report.deleted.size(), "checkpoint")
        << (dry ? " and free " : " and freed ") << format_bytes(report.freed_bytes) << "\n";
  }

  std::string directory_;
  int64_t keep_ = 0;
  std::vector<std::string> lowest_;
  std::vector<std::string> highest_;
  DirectoryOptions directory_options_;
  PruneOptions options_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_prune_command() { return std::make_unique<PruneCommand>(); }

}  // namespace tfckpt::cli
