// tfckpt events: what TensorBoard would show, in a terminal or for another program.

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cli/commands.h"
#include "cli/events_report.h"
#include "cli/figures.h"
#include "cli/plot.h"
#include "cli/selection.h"
#include "cli/text.h"
#include "io/files.h"
#include "io/path.h"
#include "tfckpt/event_reader.h"
#include "tfckpt/file_system.h"
#include "tfckpt/names.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

class EventsCommand : public Command {
 public:
  Usage usage() override {
    return Usage("events", "List, plot or export TensorBoard summaries",
                 "Reads the event files in DIR and below it, from tfckpt or TensorFlow. Points "
                 "that a resume or a repeated step has replaced are left out, and counted in a "
                 "note. With no option it lists the tags.")
        .argument("DIR", path_, "A log directory, or one event file.")
        .option("--tag", "PATTERN", tags_, "Only these tags or scopes; * matches anything.",
                Arity::kRepeated)
        .option("--run", "PATTERN", runs_, "Only these subdirectories.", Arity::kRepeated)
        .flag("--all", all_, "Keep the points that were replaced, in the order stored.")
        .option("--plot", "PATTERN", plot_, "Draw these scalars.")
        .flag("--log", log_scale_, "Plot on a logarithmic axis.")
        .flag("--ascii", ascii_, "Plot with asterisks, not Braille dots.")
        .option("--width", "N", width_, "Columns of a plot (default: the terminal's).")
        .option("--height", "N", height_, "Rows of a plot (default: 15).")
        .flag("--csv", csv_, "Print the points of the scalars as CSV.")
        .note(
            "Damaged or unreadable files are reported on standard error, and do not change the "
            "exit status. --all does not apply to plots.")
        .note(
            "The CSV has the columns run,tag,step,wall_time,value, and spells nan, inf and -inf "
            "so. A ' goes before =, +, - or @ at the start of a name or after a semicolon, so that "
            "no spreadsheet runs it as a formula.")
        .json_flag(json_,
                   "runs (run, has_graph, problems, left_out, tags (tag, kind, steps, wall_times, "
                   "and for a scalar values))")
        .example("List the tags", "runs/mnist")
        .example("Plot the loss", "runs/mnist --plot loss --log")
        .example("Export one scope of every run", "runs --tag validation --csv");
  }

  absl::StatusOr<Exit> run(Console& console) override {
    TFCKPT_RETURN_IF_ERROR(check_options());
    TFCKPT_ASSIGN_OR_RETURN(Runs runs, read_runs(console));
    if (!tags_.empty()) TFCKPT_RETURN_IF_ERROR(keep_tags(tags_, /*only_scalars=*/csv_, runs));
    if (plot_) {
      TFCKPT_RETURN_IF_ERROR(keep_tags({*plot_}, /*only_scalars=*/true, runs));
      draw(runs, console);
    } else if (csv_) {
      print_runs_csv(runs, console.out());
    } else if (json_) {
      print_runs_json(runs, console.out());
    } else if (std::any_of(runs.begin(), runs.end(), [](const auto& entry) {
                 return entry.second.has_graph || !entry.second.tags.empty();
               })) {
      print_run_tags(runs, console.out());
    } else {
      console.note(absl::StrCat("the event files of ", path_, " hold no summaries"));
    }
    return Exit::kSuccess;
  }

 private:
  absl::Status check_options() const {
    if ((plot_ && (csv_ || json_)) || (csv_ && json_)) {
      return absl::InvalidArgumentError("give only one of --plot, --csv and --json");
    }
    if (plot_ && all_) {
      return absl::InvalidArgumentError("a plot needs one point for each step; leave out --all");
    }
    if (!plot_ && (log_scale_ || ascii_ || width_ || height_)) {
      return absl::InvalidArgumentError("--log, --ascii, --width and --height need --plot");
    }
    for (const std::optional<int64_t>& size : {width_, height_}) {
      if (size && (*size < 2 || *size > 1000)) {
        return absl::InvalidArgumentError("--width and --height must be from 2 to 1000");
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Runs> read_runs(Console& console) const {
    TFCKPT_ASSIGN_OR_RETURN(const FileInfo info, internal::file_system_for(path_)->stat(path_));
    std::vector<std::string> names = {"."};
    if (info.is_directory) {
      TFCKPT_ASSIGN_OR_RETURN(names, find_runs(path_));
      if (names.empty()) return absl::NotFoundError("no event files in or below " + path_);
    }
    EventReaderOptions options;
    options.skip_forbidden_files = info.is_directory;
    options.keep_replaced_points = all_;
    Runs runs;
    for (const std::string& name : names) {
      if (!runs_.empty() && !matches_any(runs_, name)) continue;
      TFCKPT_ASSIGN_OR_RETURN(
          RunHistory run,
          read_run(name == "." ? path_ : internal::join_path(path_, name), options));
      if (!info.is_directory && run.tags.empty() && !run.problems.empty() &&
          run.problems[0].offset == 0) {
        return absl::InvalidArgumentError(
            absl::StrCat("not an event file: ", run.problems[0].message));
      }
      report_problems(run.problems, console);
      report_left_out(name, run, console);
      runs.emplace(name, std::move(run));
    }
    if (!runs.empty()) return runs;
    return absl::NotFoundError(
        absl::StrCat("no run matches ", quote_list(runs_), "; there are ", quote_list(names)));
  }

  static void report_problems(const std::vector<EventProblem>& problems, Console& console) {
    constexpr size_t kMostShown = 10;
    for (size_t i = 0; i < std::min(problems.size(), kMostShown); ++i) {
      if (problems[i].kind == EventProblem::Kind::kTruncated) {
        console.note(problems[i].message + ", as is normal after a crash or during a write");
      } else {
        console.warn(problems[i].message);
      }
    }
    if (problems.size() > kMostShown) {
      console.warn(absl::StrCat("and ", problems.size() - kMostShown, " more like these"));
    }
  }

  // One note for each cause, about the tags that were asked for.
  void report_left_out(const std::string& name, const RunHistory& run, Console& console) const {
    const auto report = [&](uint64_t LeftOutPoints::*cause, const char* explanation) {
      uint64_t total = 0;
      std::vector<std::string> tags;
      for (const auto& [tag, points] : run.left_out) {
        const bool wanted =
            (tags_.empty() || matches_any(tags_, tag)) && (!plot_ || name_matches(*plot_, tag));
        if (!wanted || points.*cause == 0) continue;
        total += points.*cause;
        tags.push_back(tag);
      }
      if (total == 0) return;
      console.note(absl::StrCat(name == "." ? "" : printable(name) + ": ", "left out ",
                                count_of(total, "point"), " of ", quote_list(tags), explanation));
    };
    report(&LeftOutPoints::resumed, " that a resume replaced; --all keeps them");
    report(&LeftOutPoints::repeated, " whose steps were logged again; --all keeps them");
    report(&LeftOutPoints::other_kind, " of another kind than the tag's first");
  }

  // NotFound for a pattern that matches nothing.
  static absl::Status keep_tags(const std::vector<std::string>& patterns, bool only_scalars,
                                Runs& runs) {
    std::set<std::string> known;
    for (auto& [name, run] : runs) {
      run.has_graph = false;
      for (auto tag = run.tags.begin(); tag != run.tags.end();) {
        const bool suits = !only_scalars || tag->second.kind == Series::Kind::kScalar;
        if (suits) known.insert(tag->first);
        tag = suits && matches_any(patterns, tag->first) ? std::next(tag) : run.tags.erase(tag);
      }
    }
    for (const std::string& pattern : patterns) {
      if (std::none_of(known.begin(), known.end(),
                       [&](const std::string& tag) { return name_matches(pattern, tag); })) {
        return absl::NotFoundError(absl::StrCat(
            "no ", only_scalars ? "scalar" : "tag", " matches ", quote(pattern), "; there are ",
            known.empty() ? "none" : quote_list({known.begin(), known.end()})));
      }
    }
    return absl::OkStatus();
  }

  void draw(const Runs& runs, Console& console) const {
    PlotOptions options;
    options.columns = width_ ? static_cast<size_t>(*width_) : console.terminals().columns;
    if (height_) options.rows = static_cast<size_t>(*height_);
    options.log_scale = log_scale_;
    options.ascii = ascii_;
    const char* gap = "";
    for (const auto& [name, run] : runs) {
      for (const auto& [tag, series] : run.tags) {
        console.out() << std::exchange(gap, "\n") << printable(name == "." ? "" : name + ": ")
                      << printable(tag) << " (" << count_of(series.points.size(), "point")
                      << ", last " << format_number(series.points.back().value) << ")\n";
        plot_curve(series.points, options, console.out());
      }
    }
  }

  std::string path_;
  std::vector<std::string> tags_;
  std::vector<std::string> runs_;
  std::optional<std::string> plot_;
  std::optional<int64_t> width_;
  std::optional<int64_t> height_;
  bool all_ = false;
  bool log_scale_ = false;
  bool ascii_ = false;
  bool csv_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_events_command() { return std::make_unique<EventsCommand>(); }

}  // namespace tfckpt::cli
