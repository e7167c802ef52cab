#include "cli/rewrite/renames.h"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <map>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "cli/figures.h"
#include "cli/rewrite/rename_file.h"
#include "cli/text.h"
#include "format/graph/object_keys.h"
#include "io/files.h"
#include "io/url.h"
#include "os/native_path.h"
#include "tfckpt/names.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

bool changes_separator(const std::string& rule) { return rule == "/=." || rule == ".=/"; }

absl::StatusOr<Renaming> parse_rename_rule(const std::string& rule) {
  Renaming renaming;
  if (changes_separator(rule)) {
    renaming.function = [from = rule[0], to = rule[2]](const std::string& old) {
      // The ending of an object-based key is no part of a variable's name.
      std::string name(internal::without_variable_suffix(old));
      std::replace(name.begin(), name.end(), from, to);
      return name;
    };
    return renaming;
  }
  const size_t equals = rule.find('=');
  if (equals == std::string::npos) return absl::InvalidArgumentError("it is not OLD=NEW");
  const std::string from = rule.substr(0, equals);
  const std::string to = rule.substr(equals + 1);
  if (std::count(to.begin(), to.end(), '*') > std::count(from.begin(), from.end(), '*')) {
    return absl::InvalidArgumentError("NEW has a * that OLD lacks");
  }
  if (absl::StrContains(from, '*')) {
    renaming.patterns = {{from, to}};
  } else {
    renaming.names = {{from, to}};
    renaming.scopes.emplace_back(absl::StripSuffix(from, "/"), absl::StripSuffix(to, "/"));
  }
  return renaming;
}

// A local one is not read through FileSystem, so that the map may come from a pipe.
absl::StatusOr<std::string> read_rename_file(const std::string& path) {
  constexpr size_t kMostBytes = 64 << 20;
  if (internal::url_root_length(path) != 0) {
    return internal::read_file(*internal::file_system_for(path), path, kMostBytes);
  }
  std::ifstream in(os::native_path(path), std::ios::binary);
  std::string text;
  std::string chunk(4096, '\0');
  while (in && text.size() <= kMostBytes) {
    in.read(chunk.data(), static_cast<std::streamsize>(chunk.size()));
    text.append(chunk, 0, static_cast<size_t>(in.gcount()));
  }
  if (text.size() > kMostBytes) {
    return absl::ResourceExhaustedError("it is over the limit of " + format_bytes(kMostBytes));
  }
  if (!in.eof()) return absl::ErrnoToStatus(errno, "cannot read it");
  return text;
}

}  // namespace

void Renames::add_options(Usage& usage) {
  usage
      .option("--rename", "OLD=NEW", rules,
              "Rename a tensor or a scope. Each * in NEW stands for what its counterpart in OLD "
              "matched. /=. makes dots of all slashes, after the other rules, and .=/ the reverse.",
              Arity::kRepeated)
      .option("--rename-file", "FILE", file,
              "Rename by a JSON object, or by lines with an old and a new name.");
  usage.note(
      "Patterns and old names refer to SRC. model= removes a scope and =model adds one. /=. and "
      ".=/ also drop /.ATTRIBUTES/VARIABLE_VALUE. The first rename that applies wins, the file's "
      "before the rules. One that fits no tensor, or gives two the same name, is an error.");
  usage.note(
      "A rename file is UTF-8, or UTF-16 with a byte-order mark, of up to 64 MiB, and may have # "
      "comments. Between two names stands ->, a tab, a comma, a semicolon, = or spaces. More than "
      "two columns need a header, such as old,new,remark, which fixes the separator. Put double "
      "quotes around a remark that holds that separator, and around a new name that holds a comma, "
      "a semicolon or an invisible character, or starts with > or a quote mark.");
}

absl::Status Renames::apply(const TensorList& source, std::vector<PlannedTensor>& plan) const {
  std::map<std::string, std::string> names;
  if (file && file->empty()) {
    internal::warn("--rename-file has an empty FILE, so it renames nothing");
  } else if (file) {
    const absl::StatusOr<std::string> text = read_rename_file(*file);
    TFCKPT_RETURN_IF_ERROR(annotate(text.status(), *file));
    auto parsed = parse_rename_file(*text, source);
    TFCKPT_RETURN_IF_ERROR(annotate(parsed.status(), *file));
    names = *std::move(parsed);
  }
  std::vector<std::string*> written;
  for (PlannedTensor& planned : plan) {
    if (!planned.left_out.empty()) continue;
    written.push_back(&planned.result.name);
    for (std::string& name : planned.tied_names) written.push_back(&name);
  }
  std::vector<Renaming> parsed;
  for (const std::string& rule : rules) {
    const absl::StatusOr<Renaming> one = parse_rename_rule(rule);
    TFCKPT_RETURN_IF_ERROR(annotate(one.status(), "--rename " + quote(rule)));
    const auto stays = [&](const std::string& name) { return one->apply(name) == name; };
    if (!changes_separator(rule) &&
        std::all_of(source.ties.begin(), source.ties.end(),
                    [&](const auto& tie) { return stays(tie.first); }) &&
        std::all_of(plan.begin(), plan.end(), [&](const PlannedTensor& planned) {
          return stays(std::string(planned.source_name));
        })) {
      return absl::NotFoundError(
          absl::StrCat("--rename ", quote(rule), " changes no name in ", source.path()));
    }
    parsed.push_back(*one);
  }

  std::vector<bool> used(parsed.size());
  for (std::string* const name : written) {
    const auto apply_first = [&](bool of_separators) {
      for (size_t i = 0; i < parsed.size(); ++i) {
        if (changes_separator(rules[i]) != of_separators) continue;
        std::string renamed = parsed[i].apply(*name);
        if (renamed == *name) continue;
        *name = std::move(renamed);
        used[i] = true;
        return;
      }
    };
    if (const auto listed = names.find(*name); listed != names.end()) {
      *name = listed->second;
    } else {
      apply_first(false);
    }
    apply_first(true);
  }
  for (size_t i = 0; i < rules.size(); ++i) {
    if (used[i]) continue;
    internal::warn("--rename ", quote(rules[i]),
                   " applies to no tensor that is written, or only where an earlier one does");
  }
  return absl::OkStatus();
}

}  // namespace tfckpt::cli
