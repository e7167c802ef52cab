#include "cli/verdict.h"

#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "cli/figures.h"
#include "cli/progress.h"
#include "cli/text.h"
#include "cli/values/statistics.h"
#include "tensor/numbers.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

using Problem = Verdict::Problem;

constexpr std::array<const char*, 3> kProblemNames = {"damaged", "non-finite", "unchecked"};

Problem problem_of(std::optional<std::string> tensor, const absl::Status& status) {
  return {internal::is_damage(status) ? Problem::kDamaged : Problem::kUnchecked, std::move(tensor),
          std::string(status.message())};
}

Json problem_json(const Problem& problem) {
  return Json::object()
      .set("tensor", problem.tensor)
      .set("kind", kProblemNames[problem.kind])
      .set("message", problem.message);
}

absl::Status check_bytes(const TensorList& file, const LazyTensor& tensor, Progress& progress) {
  if (dtype_size(tensor.dtype) > 0 && tensor.count() > 0) {
    return drain(tensor, [&progress](Bytes chunk) { return progress.advance(chunk.size()); });
  }
  TFCKPT_RETURN_IF_ERROR(progress.advance(tensor.bytes));
  // TensorFlow's formats have checksums even for a dtype that is unknown.
  if (file.reader->format_version() == 0) TFCKPT_RETURN_IF_ERROR(tensor.readable);
  return file.reader->verify(tensor.name);
}

std::optional<Problem> check_numbers(const LazyTensor& tensor) {
  LazyTensor parts = tensor;
  if (internal::is_complex(tensor.dtype)) parts.shape.push_back(2);
  parts.dtype = internal::part_of(tensor.dtype);
  const absl::StatusOr<Statistics> statistics = compute_statistics(parts);
  if (!statistics.ok()) return problem_of(tensor.name, statistics.status());
  if (statistics->finite == parts.count()) return std::nullopt;
  return Problem{Problem::kNonFinite, tensor.name,
                 absl::StrCat(format_count(statistics->nans), " NaN and ",
                              format_count(statistics->infinities()), " infinite of ",
                              count_of(parts.count(), "value"))};
}

}  // namespace

Verdict Verdict::of(const TensorList& file, bool finite, Console& console) {
  Verdict verdict{file.path(),
                  file.checkpoint().format_name() != "safetensors",
                  file.tensors.size(),
                  total_bytes(file.tensors),
                  {}};
  Progress progress(console, "Verifying", verdict.bytes);
  for (const LazyTensor& tensor : file.tensors) {
    if (finite && internal::is_inexact(tensor.dtype) && tensor.count() > 0) {
      if (auto problem = check_numbers(progress.track(tensor)))
        verdict.problems.push_back(*problem);
    } else if (const absl::Status status = check_bytes(file, tensor, progress); !status.ok()) {
      verdict.problems.push_back(problem_of(tensor.name, status));
    }
  }
  return verdict;
}

Verdict Verdict::of_failure(const std::string& path, const absl::Status& status) {
  Verdict verdict;
  verdict.path = path;
  verdict.problems.push_back(problem_of(std::nullopt, status));
  return verdict;
}

void Verdict::print(std::ostream& out) const {
  out << printable(path) << ": ";
  if (problems.empty()) {
    out << "OK (" << count_of(tensors, "tensor") << ", " << format_bytes(bytes)
        << (has_checksums ? ")\n" : "; the format has no checksums)\n");
  } else if (problems[0].tensor) {
    out << "FAILED (" << problems.size() << " of " << count_of(tensors, "tensor") << ")\n";
  } else {
    out << "FAILED\n";
  }
  for (const Problem& problem : problems) {
    out << "  " << kProblemNames[problem.kind]
        << (problem.tensor ? " " + printable(*problem.tensor) : "") << ": "
        << printable(problem.message) << "\n";
  }
}

Json Verdict::to_json() const {
  return Json::object()
      .set("path", path)
      .set("ok", problems.empty())
      .set("tensors", tensors)
      .set("bytes", bytes)
      .set("problems", Json::array_of(problems, problem_json));
}

}  // namespace tfckpt::cli
