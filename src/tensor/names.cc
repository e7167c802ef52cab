#include "tfckpt/names.h"

#include <optional>

#include "base/text.h"

namespace tfckpt {
namespace {

using internal::cat;
using internal::ends_with;
using internal::starts_with;

// What each `*` took, if `pattern` matches the whole of `name`. Taking each literal
// piece at its first occurrence never rules a match out, so nothing backtracks.
std::optional<std::vector<std::string_view>> match_whole(std::string_view pattern,
                                                         std::string_view name) {
  std::vector<std::string_view> taken;
  size_t star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == name ? std::optional(taken) : std::nullopt;
  if (!starts_with(name, pattern.substr(0, star))) return std::nullopt;
  name.remove_prefix(star);
  pattern.remove_prefix(star + 1);
  while ((star = pattern.find('*')) != std::string_view::npos) {
    const size_t at = name.find(pattern.substr(0, star));
    if (at == std::string_view::npos) return std::nullopt;
    taken.push_back(name.substr(0, at));
    name.remove_prefix(at + star);
    pattern.remove_prefix(star + 1);
  }
  if (!ends_with(name, pattern)) return std::nullopt;
  taken.push_back(name.substr(0, name.size() - pattern.size()));
  return taken;
}

std::string_view without_final_slash(std::string_view scope) {
  return ends_with(scope, "/") ? scope.substr(0, scope.size() - 1) : scope;
}

std::optional<std::string> move_scope(std::string_view from, std::string_view to,
                                      std::string_view name) {
  if (!from.empty()) {
    if (name == from) return to.empty() ? std::nullopt : std::optional<std::string>(to);
    if (!starts_with(name, from) || name[from.size()] != '/') return std::nullopt;
    name.remove_prefix(from.size() + 1);
  }
  return to.empty() ? std::string(name) : cat(to, "/", name);
}

std::string fill_stars(std::string_view pattern, const std::vector<std::string_view>& taken) {
  std::string result;
  size_t next = 0;
  for (const char c : pattern) {
    if (c == '*' && next < taken.size()) {
      result.append(taken[next++]);
    } else {
      result.push_back(c);
    }
  }
  return result;
}

}  // namespace

bool is_step_name(std::string_view name) {
  if (!starts_with(name, kGlobalStep)) return false;
  name.remove_prefix(kGlobalStep.size());
  return name.empty() || name == ":0" || name == "/.ATTRIBUTES/VARIABLE_VALUE";
}

bool name_matches(std::string_view pattern, std::string_view name) {
  if (match_whole(pattern, name)) return true;
  const std::string_view scope = without_final_slash(pattern);
  for (size_t slash = name.find('/'); slash != std::string_view::npos;
       slash = name.find('/', slash + 1)) {
    if (match_whole(scope, name.substr(0, slash))) return true;
  }
  return false;
}

std::string Renaming::apply(const std::string& name) const {
  if (const auto exact = names.find(name); exact != names.end()) return exact->second;
  for (const auto& [from, to] : scopes) {
    if (auto moved = move_scope(without_final_slash(from), without_final_slash(to), name)) {
      return *std::move(moved);
    }
  }
  for (const auto& [from, to] : patterns) {
    if (const auto taken = match_whole(from, name)) return fill_stars(to, *taken);
  }
  return function ? function(name) : name;
}

}  // namespace tfckpt
