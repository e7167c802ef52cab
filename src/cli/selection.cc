#include "cli/selection.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "cli/text.h"

namespace tfckpt::cli {

void Selection::add_options(Usage& usage) {
  usage
      .option("-i,--include", "PATTERN", include,
              "Only the tensors with this name or in this scope; * matches anything.",
              Arity::kRepeated)
      .option("-x,--exclude", "PATTERN", exclude, "Leave out these tensors.", Arity::kRepeated);
}

bool Selection::excludes(const std::string& name) const { return matches_any(exclude, name); }

bool Selection::selects(const std::string& name) const {
  return (include.empty() || matches_any(include, name)) && !excludes(name);
}

std::vector<const LazyTensor*> Selection::of(const TensorList& file) const {
  std::vector<const LazyTensor*> selected;
  for (const LazyTensor& tensor : file.tensors) {
    if (selects(tensor.name)) selected.push_back(&tensor);
  }
  return selected;
}

absl::Status Selection::check_matches(const std::vector<const TensorList*>& files) const {
  for (const std::string& pattern : include) {
    if (std::none_of(files.begin(), files.end(),
                     [&](const TensorList* file) { return file->has_match(pattern); })) {
      const std::string wider = "*" + pattern + "*";
      return absl::NotFoundError(
          absl::StrCat("no tensor in ", files[0]->path(), " matches ", quote(pattern),
                       files[0]->has_match(wider) ? "; try " + quote(wider) : ""));
    }
  }
  return absl::OkStatus();
}

}  // namespace tfckpt::cli
