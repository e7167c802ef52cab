#include "format/run/state_file.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.h"
#include "base/text_file.h"
#include "format/arena_message.h"
#include "format/run/edited_state.h"
#include "format/sniff.h"
#include "tfckpt/checkpoint_state.pb.h"

namespace tfckpt::internal {
namespace {

constexpr std::string_view kMarkStart = "\n# tfckpt commit=";

// Protobuf builds a message's descriptor on first use, and never recovers if memory runs out or the
// process forks meanwhile. So that is done as the program loads.
[[maybe_unused]] const auto* const kStateDescriptor = proto::CheckpointState::descriptor();

// Keeps the parser's first complaint, which would otherwise go to standard error.
class FirstTextError final : public google::protobuf::io::ErrorCollector {
 public:
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  void RecordError(int line, int /*column*/, absl::string_view message) override {
    keep(line, to_std(message));
  }
#else
  void AddError(int line, int /*column*/, const std::string& message) override {
    keep(line, message);
  }
#endif

  const std::string& text() const { return text_; }

 private:
  void keep(int line, std::string_view message) {
    if (!text_.empty()) return;
    constexpr std::string_view kUnknownField = " has no field named ";
    if (const size_t at = message.find(kUnknownField); at != std::string_view::npos) {
      text_ = cat("line ", line + 1, " has the unknown field ",
                  message.substr(at + kUnknownField.size(), 100));
    } else {
      text_ = cat("line ", line + 1, " makes no sense: ", message.substr(0, 200));
    }
    if (text_.back() == '.') text_.pop_back();
    // The message may repeat bytes of the file.
    std::replace_if(
        text_.begin(), text_.end(), [](char c) { return c < ' ' || c > '~'; }, '?');
  }

  std::string text_;
};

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

  const ArenaMessage<proto::CheckpointState> arena;
  proto::CheckpointState& message = *arena;
  FirstTextError error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  // Merging lets the last of several values win, as in TensorFlow.
  if (!parser.MergeFromString(to_strict_state_text(*decoded), &message)) {
    return garbled_state(text, error.text());
  }
  if (message.model_checkpoint_path().empty()) {
    return absl::DataLossError("it has no model_checkpoint_path");
  }

  const auto& times = message.all_model_checkpoint_timestamps();
  const bool timed =
      times.size() == message.all_model_checkpoint_paths_size() &&
      std::all_of(times.begin(), times.end(), [](double t) { return std::isfinite(t); });
  CheckpointState state;
  state.model_checkpoint_path = std::move(*message.mutable_model_checkpoint_path());
  bool has_nul = state.model_checkpoint_path.find('\0') != std::string::npos;
  for (int i = 0; i < message.all_model_checkpoint_paths_size(); ++i) {
    std::string& path = *message.mutable_all_model_checkpoint_paths(i);
    if (path.empty()) continue;
    has_nul |= path.find('\0') != std::string::npos;
    state.all_model_checkpoint_paths.push_back(std::move(path));
    if (timed) state.all_model_checkpoint_timestamps.push_back(times[i]);
  }
  if (has_nul) return absl::DataLossError("one of its paths holds a NUL byte");
  if (std::isfinite(message.last_preserved_timestamp())) {
    state.last_preserved_timestamp = message.last_preserved_timestamp();
  }
  return state;
}

// Bytes outside ASCII become octal escapes, which every TensorFlow reads in any locale.
std::string print_state_file(const CheckpointState& state) {
  const ArenaMessage<proto::CheckpointState> arena;
  proto::CheckpointState& message = *arena;
  message.set_model_checkpoint_path(state.model_checkpoint_path);
  const auto& paths = state.all_model_checkpoint_paths;
  const auto& times = state.all_model_checkpoint_timestamps;
  for (const std::string& path : paths) message.add_all_model_checkpoint_paths(path);
  for (const double time : times) message.add_all_model_checkpoint_timestamps(time);
  message.set_last_preserved_timestamp(state.last_preserved_timestamp);
  std::string text;
  // Printing to a string cannot fail.
  static_cast<void>(google::protobuf::TextFormat::PrintToString(message, &text));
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
