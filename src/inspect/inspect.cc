#include "tfckpt/inspect.h"

#include <iostream>
#include <regex>
#include <vector>

#include "absl/numeric/int128.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "inspect/element_format.h"
#include "os/regex.h"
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
  const std::string total = absl::StrFormat("# Total number of params: %d\n", counted);
  if (pattern.empty()) return total;
  return absl::StrFormat("# Excluding %d tensors (%d params) that match %s when counting.\n%s",
                         excluded_tensors, excluded, pattern, total);
}

class Inspector {
 public:
  Inspector(const CheckpointReader& reader, std::ostream& out, const InspectOptions& options)
      : reader_(reader), out_(out), options_(options) {}

  void print_entry(const StoredTensor& tensor) {
    out_ << absl::StrCat(name_of(tensor), " (", dtype_enum_name(tensor.dtype), ") [",
                         absl::StrJoin(tensor.shape, ","), "]");
    if (reader_.format_version() == 1 && tensor.slices.size() > 1) {
      out_ << absl::StrCat(", ", tensor.slices.size(), " slices");
    }
    out_ << '\n';
  }

  void print_heading(const StoredTensor& tensor) {
    out_ << absl::StrCat("tensor: ", name_of(tensor), " (", dtype_name(tensor.dtype), ") ",
                         tensor.shape.to_string(), "\n");
  }

  absl::Status print_values(const StoredTensor& tensor) {
    if (tensor.dtype != DType::kString) {
      const auto open = [&] { return reader_.open_stream(tensor.name); };
      return print_tensor(out_, tensor.dtype, tensor.shape, open, options_.print);
    }
    TFCKPT_ASSIGN_OR_RETURN(const Tensor strings, reader_.get_tensor(tensor.name));
    return print_tensor(out_, strings, options_.print);
  }

 private:
  std::string name_of(const StoredTensor& tensor) const {
    return options_.format_name ? options_.format_name(tensor.name) : tensor.name;
  }

  const CheckpointReader& reader_;
  std::ostream& out_;
  const InspectOptions& options_;
};

}  // namespace

absl::Status print_tensors_in_checkpoint_file(PathView file_name, std::string_view tensor_name,
                                              bool all_tensors, bool all_tensor_names,
                                              const InspectOptions& options) {
  TFCKPT_RETURN_IF_ERROR(internal::check_print_options(options.print));
  TFCKPT_ASSIGN_OR_RETURN(const auto reader, CheckpointReader::open(file_name, options.reader));
  const std::vector<StoredTensor> tensors = reader.tensors();
  TFCKPT_ASSIGN_OR_RETURN(const std::string totals,
                          parameter_totals(tensors, options.count_exclude_pattern));

  std::ostream& out = options.out != nullptr ? *options.out : std::cout;
  Inspector inspector(reader, out, options);
  if (all_tensors || all_tensor_names) {
    for (const StoredTensor& tensor : tensors) {
      inspector.print_heading(tensor);
      if (all_tensors) TFCKPT_RETURN_IF_ERROR(inspector.print_values(tensor));
    }
  } else if (!tensor_name.empty()) {
    TFCKPT_ASSIGN_OR_RETURN(const StoredTensor tensor, reader.describe(tensor_name));
    inspector.print_heading(tensor);
    TFCKPT_RETURN_IF_ERROR(inspector.print_values(tensor));
  } else {
    for (const StoredTensor& tensor : tensors) inspector.print_entry(tensor);
    out << '\n';
  }
  out << totals << std::flush;
  return out ? absl::OkStatus() : absl::UnavailableError("cannot write to the output stream");
}

}  // namespace tfckpt
