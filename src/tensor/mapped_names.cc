#include "tensor/mapped_names.h"

#include <algorithm>

#include "base/text.h"

namespace tfckpt::internal {
namespace {

// Whether a pattern matches a published name. With `dots`, those end a scope as slashes do.
bool matches_published(const Mapping& mapping, std::string_view pattern, std::string_view name) {
  return name_matches(pattern, name) || (mapping.dots && name_matches(cat(pattern, ".*"), name));
}

}  // namespace

std::optional<std::string_view> name_in_scope(const Mapping& mapping, std::string_view name) {
  std::string_view scope = mapping.scope;
  if (ends_with(scope, "/")) scope.remove_suffix(1);
  if (scope.empty()) return name;
  if (name.size() <= scope.size() + 1 || !starts_with(name, scope) || name[scope.size()] != '/') {
    return std::nullopt;
  }
  return name.substr(scope.size() + 1);
}

std::optional<std::string> published_name(const Mapping& mapping, std::string_view name) {
  const std::optional<std::string_view> inner = name_in_scope(mapping, name);
  if (!inner) return std::nullopt;
  std::string published = mapping.rename.apply(std::string(*inner));
  if (mapping.dots) std::replace(published.begin(), published.end(), '/', '.');
  return published;
}

bool ignores_published(const Mapping& mapping, std::string_view name) {
  return std::any_of(mapping.ignore.begin(), mapping.ignore.end(), [&](const std::string& pattern) {
    return matches_published(mapping, pattern, name);
  });
}

bool matches_variable(const Mapping& mapping, std::string_view pattern, std::string_view name) {
  const std::optional<std::string> published = published_name(mapping, name);
  return published &&
         (name_matches(pattern, name) || matches_published(mapping, pattern, *published) ||
          name_matches(pattern, name_in_scope(mapping, name).value_or(name)));
}

bool leaves_alone(const Mapping& mapping, std::string_view name) {
  return !name_in_scope(mapping, name) ||
         std::any_of(mapping.ignore.begin(), mapping.ignore.end(), [&](const std::string& pattern) {
           return matches_variable(mapping, pattern, name);
         });
}

const Mapping::Transpose* transpose_for(const Mapping& mapping, std::string_view name) {
  for (const Mapping::Transpose& rule : mapping.transposes) {
    if (matches_variable(mapping, rule.pattern, name)) return &rule;
  }
  return nullptr;
}

}  // namespace tfckpt::internal
