#include "cli/events_report.h"

#include <charconv>
#include <cmath>
#include <iterator>
#include <string_view>
#include <utility>

#include "cli/figures.h"
#include "cli/json.h"
#include "cli/table.h"
#include "cli/text.h"

namespace tfckpt::cli {
namespace {

const char* series_kind_name(Series::Kind kind) {
  if (kind == Series::Kind::kScalar) return "scalar";
  if (kind == Series::Kind::kHistogram) return "histogram";
  if (kind == Series::Kind::kImage) return "image";
  return kind == Series::Kind::kText ? "text" : "other";
}

const char* event_problem_name(EventProblem::Kind kind) {
  if (kind == EventProblem::Kind::kTruncated) return "truncated";
  if (kind == EventProblem::Kind::kForbidden) return "forbidden";
  return kind == EventProblem::Kind::kCorrupt ? "corrupt" : "malformed";
}

// Whether a spreadsheet would evaluate `text`. Some trim spaces first, or take
// the full-width signs too.
bool starts_formula(std::string_view text) {
  const size_t first = text.find_first_not_of(' ');
  if (first == std::string_view::npos) return false;
  for (const std::string_view sign : {"=", "+", "-", "@", "\uFF1D", "\uFF0B", "\uFF0D", "\uFF20"}) {
    if (text.substr(first, sign.size()) == sign) return true;
  }
  return false;
}

// A spreadsheet that splits at semicolons does not see the quotes, so what follows
// one is guarded as the start is.
std::string csv_text(std::string_view name) {
  const std::string text = printable(name);
  std::string cell = "\"";
  for (size_t i = 0; i < text.size(); ++i) {
    const bool after_semicolon = i > 0 && text[i - 1] == ';';
    if ((i == 0 || after_semicolon) &&
        (starts_formula(std::string_view(text).substr(i)) || (after_semicolon && text[i] == '"'))) {
      cell += '\'';
    }
    cell.append(text[i] == '"' ? 2 : 1, text[i]);
  }
  return cell + '"';
}

// The fewest digits that read back as the same double.
std::string csv_number(double value) {
  if (std::isnan(value)) return "nan";
  char digits[32];
  return {digits, std::to_chars(std::begin(digits), std::end(digits), value).ptr};
}

Json event_problem_json(const EventProblem& problem) {
  return Json::object()
      .set("kind", event_problem_name(problem.kind))
      .set("path", problem.path)
      .set("offset", problem.offset);
}

Json left_out_json(const std::pair<const std::string, LeftOutPoints>& entry) {
  const auto& [tag, points] = entry;
  return Json::object()
      .set("tag", tag)
      .set("resumed", points.resumed)
      .set("repeated", points.repeated)
      .set("other_kind", points.other_kind);
}

// A tree of all the points would take ten times their memory, so they are printed as they are met.
void print_series_json(const std::string& tag, const Series& series, JsonPrinter& json) {
  const auto print_column = [&](std::string_view key, auto member) {
    json.key(key).begin_array();
    for (const Series::Point& point : series.points) json.value(point.*member);
    json.end();
  };
  json.begin_object();
  json.key("tag").value(tag);
  json.key("kind").value(series_kind_name(series.kind));
  print_column("steps", &Series::Point::step);
  print_column("wall_times", &Series::Point::wall_time);
  if (series.kind == Series::Kind::kScalar) {
    print_column("values", &Series::Point::value);
  } else {
    json.key("values").value(Json());
  }
  json.end();
}

}  // namespace

void print_run_tags(const Runs& runs, std::ostream& out) {
  Table table({{"run"},
               {"tag"},
               {"kind"},
               {"points", Table::kRight},
               {"first step", Table::kRight},
               {"last step", Table::kRight},
               {"last value", Table::kRight}});
  for (const auto& [name, run] : runs) {
    const std::string shown = runs.size() == 1 && name == "." ? "" : name;
    for (const auto& [tag, series] : run.tags) {
      const Series::Point& last = series.points.back();
      table.add_row({shown, tag, series_kind_name(series.kind), format_count(series.points.size()),
                     std::to_string(series.points.front().step), std::to_string(last.step),
                     series.kind == Series::Kind::kScalar ? format_number(last.value) : ""});
    }
    if (run.has_graph) table.add_row({shown, "-", "graph"});
  }
  table.print(out);
}

void print_runs_csv(const Runs& runs, std::ostream& out) {
  out << "run,tag,step,wall_time,value\n";
  for (const auto& [name, run] : runs) {
    for (const auto& [tag, series] : run.tags) {
      if (series.kind != Series::Kind::kScalar) continue;
      const std::string names = csv_text(name) + ',' + csv_text(tag) + ',';
      for (const Series::Point& point : series.points) {
        out << names << std::to_string(point.step) << ',' << csv_number(point.wall_time) << ','
            << csv_number(point.value) << '\n';
      }
    }
  }
}

void print_runs_json(const Runs& runs, std::ostream& out) {
  JsonPrinter json(out);
  json.begin_object().key("runs").begin_array();
  for (const auto& [name, run] : runs) {
    json.begin_object();
    json.key("run").value(name);
    json.key("has_graph").value(run.has_graph);
    json.key("tags").begin_array();
    for (const auto& [tag, series] : run.tags) print_series_json(tag, series, json);
    json.end();
    json.key("problems").value(Json::array_of(run.problems, event_problem_json));
    json.key("left_out").value(Json::array_of(run.left_out, left_out_json));
    json.end();
  }
  json.end().end();
}

}  // namespace tfckpt::cli
