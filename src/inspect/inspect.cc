#include "tfckpt/inspect.h"

#include <iostream>
#include <regex>
#include <vector>

#include "absl/numeric/int128.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/format_text.h"
#include "base/out_of_memory.h"
#include "base/text.h"
#include "inspect/element_format.h"
#include "os/standard_library.h"
#include "tfckpt/status_macros.h"

namespace tfckpt {
namespace {

// Throws std::regex_error.
std::regex compile_pattern(std::string_view pattern) {
  auto flags = os::kRegexForLongTexts;
  if (constexpr std::string_view kPythonIgnoreCase = "(?i)";
      internal::starts_with(pattern, kPythonIgnoreCase)) {
    pattern.remove_prefix(kPythonIgnoreCase.size());
    flags |= std::regex::icase;
  }
  return std::regex(std::string(pattern), flags);
}

// The lines that end the output.
absl::StatusOr<std::string> parameter_totals(const std::vector<StoredTensor>& tensors,
                                             const std::string& pattern) {
  if (constexpr size_t kLongestPattern = 4096; pattern.size() > kLongestPattern) {
    return absl::InvalidArgumentError(
        absl::StrCat("count_exclude_pattern is longer than ", kLongestPattern, " bytes"));
  }
  absl::uint128 counted = 0;
  absl::uint128 excluded = 0;
  size_t excluded_tensors = 0;
  try {
    const std::regex regex = compile_pattern(pattern);
    for (const StoredTensor& tensor : tensors) {
      const bool matches = !pattern.empty() && std::regex_search(tensor.name, regex);
      (matches ? excluded : counted) += tensor.shape.num_elements();
      excluded_tensors += matches;
    }
  } catch (const std::regex_error& error) {
    return absl::InvalidArgumentError(absl::StrCat("cannot use count_exclude_pattern ",
                                                   internal::quote(pattern), ": ", error.what()));
  }
  const std::string total = internal::format_text("# Total number of params: %d\n", counted);
  if (pattern.empty()) return total;
  return internal::format_text(
      "# Excluding %d tensors (%d params) that match %s when counting.\n%s", excluded_tensors,
      excluded, pattern, total);
}

absl::Status print_stored(std::ostream& out, const CheckpointReader& reader,
                          const StoredTensor& tensor, const PrintOptions& options) {
  if (tensor.dtype != DType::kString) {
    const auto open = [&] { return reader.open_stream(tensor.name); };
    return print_tensor(out, tensor.dtype, tensor.shape, open, options);
  }
  TFCKPT_ASSIGN_OR_RETURN(const Tensor strings, reader.get_tensor(tensor.name));
  return print_tensor(out, strings, options);
}

}  // namespace

absl::Status print_tensors_in_checkpoint_file(PathView file_name, std::string_view tensor_name,
                                              bool all_tensors, bool all_tensor_names,
                                              const InspectOptions& options) try {
  TFCKPT_RETURN_IF_ERROR(internal::check_print_options(options.print));
  TFCKPT_ASSIGN_OR_RETURN(const auto reader, CheckpointReader::open(file_name, options.reader));
  std::vector<StoredTensor> tensors = reader.tensors();
  TFCKPT_ASSIGN_OR_RETURN(const std::string totals,
                          parameter_totals(tensors, options.count_exclude_pattern));

  std::ostream& out = options.out != nullptr ? *options.out : std::cout;
  const bool only_one = !all_tensors && !all_tensor_names && !tensor_name.empty();
  const bool listing = !all_tensors && !all_tensor_names && tensor_name.empty();
  if (only_one) {
    TFCKPT_ASSIGN_OR_RETURN(const StoredTensor tensor, reader.describe(tensor_name));
    tensors = {tensor};
  }
  for (const StoredTensor& tensor : tensors) {
    const std::string name = options.format_name ? options.format_name(tensor.name) : tensor.name;
    if (listing) {
      const bool sliced = reader.format_version() == 1 && tensor.slices.size() > 1;
      out << absl::StrCat(name, " (", dtype_enum_name(tensor.dtype), ") [",
                          absl::StrJoin(tensor.shape, ","), "]",
                          sliced ? absl::StrCat(", ", tensor.slices.size(), " slices\n") : "\n");
    } else {
      out << absl::StrCat("tensor: ", name, " (", dtype_name(tensor.dtype), ") ",
                          tensor.shape.to_string(), "\n");
    }
    if (all_tensors || only_one) {
      TFCKPT_RETURN_IF_ERROR(print_stored(out, reader, tensor, options.print));
    }
  }
  if (listing) out << '\n';
  out << totals << std::flush;
  return out ? absl::OkStatus() : absl::UnavailableError("cannot write to the output stream");
} catch (const std::bad_alloc&) {
  return internal::out_of_memory();
}

}  // namespace tfckpt
