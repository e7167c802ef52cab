#include "cli/rewrite/destination.h"

#include <algorithm>
#include <cmath>
#include <csignal>
#include <memory>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "checkpoint/file_names.h"
#include "cli/progress.h"
#include "cli/text.h"
#include "io/files.h"
#include "io/output_file.h"
#include "io/path.h"
#include "os/signals.h"
#include "publish/npz_writer.h"
#include "publish/safetensors_writer.h"
#include "tensor/views.h"
#include "tfckpt/checkpoint_state.h"
#include "tfckpt/checkpoint_writer.h"
#include "tfckpt/history.h"
#include "tfckpt/log.h"
#include "tfckpt/status_macros.h"

namespace tfckpt::cli {
namespace {

// As with GNU tools, K and KiB are 1024 and KB is 1000.
absl::StatusOr<uint64_t> parse_byte_size(const std::string& word) {
  const std::string lower = absl::AsciiStrToLower(word);
  absl::string_view number = lower;
  const bool binary = absl::ConsumeSuffix(&number, "ib") || !absl::ConsumeSuffix(&number, "b");
  const size_t power = number.empty() ? 0 : absl::string_view("kmgt").find(number.back()) + 1;
  number.remove_suffix(power > 0 ? 1 : 0);
  double size = 0;
  if (absl::SimpleAtod(number, &size)) {
    size *= std::pow(binary ? 1024 : 1000, static_cast<double>(power));
    if (size >= 1 && size < 0x1p63) return static_cast<uint64_t>(size);
  }
  return absl::InvalidArgumentError(quote(word) + " is not a size such as 500M or 2GB");
}

bool is_pinned(const std::string& prefix) {
  using internal::base_name;
  const auto checkpoints = list_checkpoints(internal::or_current(internal::directory_name(prefix)));
  return checkpoints.ok() &&
         std::any_of(checkpoints->begin(), checkpoints->end(), [&](const CheckpointInfo& info) {
           return info.pinned && base_name(info.prefix) == base_name(prefix);
         });
}

absl::Status add_to_checkpoint(const LazyTensor& tensor, CheckpointWriter& writer) {
  if (holds_strings(tensor.dtype)) {
    TFCKPT_ASSIGN_OR_RETURN(const Tensor loaded, tensor.load());
    return writer.add(tensor.name, loaded);
  }
  TFCKPT_ASSIGN_OR_RETURN(const Stream stream, tensor.open());
  return writer.add_streamed(tensor.name, tensor.dtype, tensor.shape,
                             [&stream](MutableBytes out) { return stream->read(out); });
}

absl::Status write_checkpoint(const std::vector<LazyTensor>& tensors, const Destination& to) {
  WriterOptions options;
  options.overwrite = to.force;
  options.alignment = static_cast<size_t>(to.alignment.value_or(1));
  options.max_shard_bytes = to.max_shard_bytes.value_or(0);
  TFCKPT_ASSIGN_OR_RETURN(CheckpointWriter writer, CheckpointWriter::open(to.path, options));
  for (const LazyTensor& tensor : tensors)
    TFCKPT_RETURN_IF_ERROR(add_to_checkpoint(tensor, writer));
  TFCKPT_RETURN_IF_ERROR(writer.finish());
  if (const std::string meta = internal::meta_path(to.path);
      internal::file_system_for(meta)->stat(meta).ok()) {
    log_message(LogLevel::kWarning, meta + " is kept as it was, and may describe other variables");
  }
  return absl::OkStatus();
}

}  // namespace

void Destination::add_argument(Usage& usage) {
  usage.argument("DST", path, "A .safetensors or .npz file, or else a checkpoint's prefix.");
}

void Destination::add_options(Usage& usage) {
  usage.flag("-f,--force", force, "Replace DST if it exists.")
      .add({"--max-shard-size", "SIZE",
            "For a checkpoint: start another data file rather than pass this size, such as 500M.",
            Arity::kOne,
            [this](const std::string& word) -> absl::Status {
              TFCKPT_ASSIGN_OR_RETURN(max_shard_bytes, parse_byte_size(word));
              return absl::OkStatus();
            }})
      .option("--alignment", "BYTES", alignment,
              "For a checkpoint: start every tensor at a multiple of this.")
      .flag("--compress", compress, "For .npz: deflate the arrays.")
      .add({"--metadata", "KEY=VALUE", "For .safetensors: add this to the header.",
            Arity::kRepeated, [this](const std::string& word) {
              const size_t equals = word.find('=');
              if (equals == std::string::npos || !internal::is_utf8(word)) {
                return absl::InvalidArgumentError(quote(word) + " is not KEY=VALUE in UTF-8");
              }
              metadata[word.substr(0, equals)] = word.substr(equals + 1);
              return absl::OkStatus();
            }});
}

absl::Status Destination::check() const {
  if (format() != Format::kCheckpoint && (max_shard_bytes || alignment)) {
    return absl::InvalidArgumentError("--max-shard-size and --alignment apply only to checkpoints");
  }
  if (format() != Format::kNpz && compress) {
    return absl::InvalidArgumentError("--compress applies only to an .npz file");
  }
  if (format() != Format::kSafetensors && !metadata.empty()) {
    return absl::InvalidArgumentError("--metadata applies only to a .safetensors file");
  }
  if (path.empty()) return absl::InvalidArgumentError("DST is empty");

  const absl::StatusOr<FileInfo> found = internal::file_system_for(path)->stat(path);
  if (!found.ok() && !absl::IsNotFound(found.status())) return found.status();
  if (path.back() == '/' || (found.ok() && found->is_directory)) {
    return absl::InvalidArgumentError(
        absl::StrCat(path, " is a directory; name what to write in it, such as ",
                     absl::StripSuffix(path, "/"), "/model.ckpt"));
  }
  if (format() == Format::kCheckpoint && found.ok()) {
    return absl::InvalidArgumentError(path +
                                      " is a file; a checkpoint needs a prefix that is none");
  }
  const bool taken = format() == Format::kCheckpoint ? checkpoint_exists(path) : found.ok();
  if (taken && format() == Format::kCheckpoint && is_pinned(path)) {
    return absl::FailedPreconditionError(path + " is pinned; `tfckpt unpin` it first");
  }
  if (taken && !force) return absl::AlreadyExistsError(path + " exists; --force replaces it");
  return absl::OkStatus();
}

absl::StatusOr<std::string> Destination::why_unsupported(const LazyTensor& tensor) const {
  if (absl::IsUnimplemented(tensor.readable)) return std::string(tensor.readable.message());
  TFCKPT_RETURN_IF_ERROR(tensor.readable);
  if (format() == Format::kSafetensors) return internal::why_not_in_safetensors(tensor);
  if (format() == Format::kNpz) return internal::why_not_in_npz(tensor);
  if (tensor.name.empty()) return "a checkpoint cannot hold an empty name";
  return tensor.name.size() > internal::kMaxNameBytes ? "its name is longer than 64 KiB" : "";
}

absl::Status Destination::write(std::vector<LazyTensor> tensors, Console& console) const {
  // Ctrl-C and its like first make the write fail, so that its temporary files get removed.
  os::SignalWatch interrupts;
  TFCKPT_RETURN_IF_ERROR(interrupts.start(os::unhandled_interrupt_signals()));
  const absl::Cleanup raise_again = [&interrupts] {
    if (const int signal = interrupts.stop(); signal != 0) std::raise(signal);
  };
  Progress progress(console, "Writing", total_bytes(tensors), &interrupts);
  for (LazyTensor& tensor : tensors) tensor = progress.track(std::move(tensor));

  if (format() == Format::kCheckpoint) return write_checkpoint(tensors, *this);
  const std::shared_ptr<FileSystem> fs = internal::file_system_for(path);
  TFCKPT_ASSIGN_OR_RETURN(const auto out, internal::OutputFile::create(*fs, path, force));
  TFCKPT_RETURN_IF_ERROR(format() == Format::kNpz
                             ? internal::write_npz(tensors, compress, *out)
                             : internal::write_safetensors(std::move(tensors), metadata, *out));
  return out->commit();
}

}  // namespace tfckpt::cli
