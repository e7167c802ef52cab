#include "format/run/state_file.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "base/text.h"
#include "base/text_file.h"
#include "format/run/edited_state.h"
#include "format/run/state_text.h"
#include "format/sniff.h"

namespace tfckpt::internal {
namespace {

constexpr std::string_view kMarkStart = "\n# tfckpt commit=";

absl::Status garbled_state(std::string_view bytes, std::string_view cause) {
  // The commonest foreign files are text, on which the parser's complaint says little.
  if (const auto what = describe_foreign_shard(bytes)) {
    return absl::DataLossError(cat("it is ", *what));
  }
  return absl::DataLossError(to_absl(cause));
}

}  // namespace

absl::StatusOr<CheckpointState> parse_state_file(std::string_view text) {
  if (text.size() > kMaxStateFileBytes) {
    return absl::ResourceExhaustedError("it is larger than the limit of 64 MiB for a state file");
  }
  if (text.empty()) return absl::DataLossError("it is empty");
  if (text.find_first_not_of('\0') == std::string_view::npos) {
    return absl::DataLossError(cat("it holds only ", text.size(), " NUL bytes, as after a crash"));
  }

  // A crash or a block device leaves NULs at the end, and DOS its end-of-file character.
  const absl::StatusOr<std::string> decoded = decode_text_file(text, {"\0\x1A", 2});
  if (!decoded.ok()) return garbled_state(text, to_std(decoded.status().message()));

  absl::StatusOr<CheckpointState> read = parse_state_text(to_strict_state_text(*decoded));
  if (!read.ok()) return garbled_state(text, to_std(read.status().message()));
  if (read->model_checkpoint_path.empty()) {
    return absl::DataLossError("it has no model_checkpoint_path");
  }

  std::vector<std::string>& paths = read->all_model_checkpoint_paths;
  const std::vector<double>& times = read->all_model_checkpoint_timestamps;
  const bool timed =
      times.size() == paths.size() &&
      std::all_of(times.begin(), times.end(), [](double t) { return std::isfinite(t); });
  CheckpointState state;
  state.model_checkpoint_path = std::move(read->model_checkpoint_path);
  bool has_nul = state.model_checkpoint_path.find('\0') != std::string::npos;
  for (size_t i = 0; i < paths.size(); ++i) {
    if (paths[i].empty()) continue;
    has_nul |= paths[i].find('\0') != std::string::npos;
    state.all_model_checkpoint_paths.push_back(std::move(paths[i]));
    if (timed) state.all_model_checkpoint_timestamps.push_back(times[i]);
  }
  if (has_nul) return absl::DataLossError("one of its paths holds a NUL byte");
  if (std::isfinite(read->last_preserved_timestamp)) {
    state.last_preserved_timestamp = read->last_preserved_timestamp;
  }
  return state;
}

std::string print_state_file(const CheckpointState& state) {
  std::string text = print_state_text(state);
  // A path that starts with "a:" and an escape would be read back as a Windows path with single
  // backslashes (see edited_state.h). Escaping its colon prevents that.
  for (size_t at = 0; (at = text.find(":\\", at)) != std::string::npos; ++at) {
    if (text.compare(at - 4, 3, ": \"") == 0 && text[at + 2] != '\\') text.replace(at, 1, "\\072");
  }
  return text;
}

std::string with_mark(std::string_view text, std::string_view commit, std::string_view write) {
  text = text.substr(0, text.rfind(kMarkStart));
  return cat(text.substr(0, text.size() - (ends_with(text, "\n") ? 1 : 0)), kMarkStart, commit,
             " write=", write, "\n");
}

std::optional<std::string> marked_commit(std::string_view text) {
  const size_t start = text.rfind(kMarkStart);
  if (start == std::string_view::npos) return std::nullopt;
  text.remove_prefix(start + kMarkStart.size());
  return std::string(text.substr(0, text.find(' ')));
}

}  // namespace tfckpt::internal
