#include "cli/rewrite/destination.h"

#include <algorithm>
#include <cmath>
#include <csignal>
#include <memory>
#include <set>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "checkpoint/file_names.h"
#include "checkpoint/metadata.h"
#include "cli/progress.h"
#include "cli/rewrite/replacement.h"
#include "cli/text.h"
#include "io/files.h"
#include "io/output_file.h"
#include "io/path.h"
#include "os/file_access.h"
#include "os/signals.h"
#include "publish/model_writer.h"
#include "publish/npz_writer.h"
#include "publish/safetensors_writer.h"
#include "tensor/views.h"
#include "tfckpt/checkpoint_writer.h"
#include "tfckpt/safetensors.h"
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

// A checkpoint's prefix can be anything, but one that ends like another program's file was meant to
// be such a file. Spaces and dots at the end are slips.
absl::Status check_promises_no_file(const std::string& prefix) {
  static const std::set<std::string> kExtensions = {
      "7z",      "bin",       "bz2",     "caffemodel", "csv",         "ggml",       "gguf",
      "gz",      "h5",        "hdf5",    "joblib",     "json",        "keras",      "mat",
      "mlmodel", "mlpackage", "msgpack", "nemo",       "npy",         "npz",        "onnx",
      "ort",     "parquet",   "pb",      "pbtxt",      "pdparams",    "pickle",     "pkl",
      "pt",      "pt2",       "pte",     "pth",        "ptl",         "safetensor", "safetensors",
      "sft",     "tar",       "tflite",  "tgz",        "torchscript", "txt",        "xz",
      "zarr",    "zip",       "zst"};
  std::string name = absl::AsciiStrToLower(internal::base_name(prefix));
  name.erase(name.find_last_not_of(". \t\r\n") + 1);
  const size_t dot = name.rfind('.');
  if (dot == std::string::npos || kExtensions.count(name.substr(dot + 1)) == 0) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "cannot write ", quote(prefix), ": it ends like a ", name.substr(dot),
      " file, and DST must end in .safetensors or .npz, or be a checkpoint's prefix such as "
      "model.ckpt. With --as-prefix, a TensorFlow checkpoint gets this prefix all the same"));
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

absl::Status write_checkpoint(const std::vector<LazyTensor>& tensors, const Destination& to,
                              absl::FunctionRef<absl::Status()> before_it_appears) {
  WriterOptions options;
  options.overwrite = to.force;
  options.alignment = static_cast<size_t>(to.alignment.value_or(1));
  options.max_shard_bytes = to.max_shard_bytes.value_or(0);
  options.metadata = to.metadata;
  options.expected_bytes = total_bytes(tensors) + tensors.size() * options.alignment;
  TFCKPT_ASSIGN_OR_RETURN(CheckpointWriter writer, CheckpointWriter::open(to.path, options));
  for (const LazyTensor& tensor : tensors)
    TFCKPT_RETURN_IF_ERROR(add_to_checkpoint(tensor, writer));
  TFCKPT_RETURN_IF_ERROR(before_it_appears());
  TFCKPT_RETURN_IF_ERROR(writer.finish());
  if (const std::string meta = internal::meta_path(to.path);
      internal::file_system_for(meta)->stat(meta).ok()) {
    internal::warn(meta, " is kept as it was, and may describe other variables");
  }
  return absl::OkStatus();
}

absl::Status write_other_format(std::vector<LazyTensor> tensors, const Destination& to) {
  const std::shared_ptr<FileSystem> fs = internal::file_system_for(to.path);
  if (to.format() == Format::kSafetensors) {
    const uint64_t limit = to.max_shard_bytes.value_or(SafetensorsOptions().max_shard_bytes);
    return internal::write_model(*fs, std::move(tensors),
                                 {to.path, to.force, limit, to.metadata, {}});
  }
  TFCKPT_ASSIGN_OR_RETURN(const auto out, internal::OutputFile::create(*fs, to.path, to.force));
  TFCKPT_RETURN_IF_ERROR(out->expect(total_bytes(tensors)));
  TFCKPT_RETURN_IF_ERROR(internal::write_npz(tensors, to.compress, *out));
  return out->commit();
}

}  // namespace

void Origin::add(const TensorList& source) {
  paths.push_back(source.path());
  for (const internal::StoredFile& file : source.checkpoint().files()) files.push_back(file.path);
}

void Destination::add_argument(Usage& usage, bool takes_folder) {
  may_be_folder = takes_folder;
  usage.argument(
      "DST", path,
      absl::StrCat("A .safetensors or .npz file, ",
                   takes_folder ? "a Hugging Face model's folder if it ends in a slash, " : "",
                   "or else a checkpoint's prefix."));
}

void Destination::add_options(Usage& usage) {
  usage.flag("-f,--force", force, "Replace DST if it exists.")
      .flag("--as-prefix", as_prefix, "Take DST as a checkpoint's prefix, whatever its extension.")
      .add({"--max-shard-size", "SIZE",
            "For a checkpoint or a folder: start another file rather than pass this size, such as "
            "500M.",
            Arity::kOne,
            [this](const std::string& word) -> absl::Status {
              TFCKPT_ASSIGN_OR_RETURN(max_shard_bytes, parse_byte_size(word));
              return absl::OkStatus();
            }})
      .option("--alignment", "BYTES", alignment,
              "For a checkpoint: start every tensor at a multiple of this.")
      .flag("--compress", compress, "For .npz: deflate the arrays.")
      .add({"--metadata", "KEY=VALUE", "Add this to the metadata. Not for .npz.", Arity::kRepeated,
            [this](const std::string& word) {
              const size_t equals = word.find('=');
              if (equals == std::string::npos || !internal::is_utf8(word)) {
                return absl::InvalidArgumentError(quote(word) + " is not KEY=VALUE in UTF-8");
              }
              metadata[word.substr(0, equals)] = word.substr(equals + 1);
              return absl::OkStatus();
            }});
  usage.note(
      "DST appears whole and synced, or not at all: after an error, SIGINT, SIGTERM or SIGHUP its "
      "unfinished files are removed. It is closed to your group, or to others, if they may not "
      "read SRC. No state file is written (repair makes one), and a .meta or a SavedModel's graph "
      "is not copied. A prefix that ends like another program's file, such as .gguf or .pt, needs "
      "--as-prefix. In SIZE, M is MiB and MB is MB, and a tensor is never split.");
  usage.note(
      "--force does not replace a V1 file, a pipe, a device, a running Saver's checkpoint or a "
      "pinned one, nor one beside a ledger that cannot be used. It keeps permissions, the group, "
      "an access control list and, if it may, the owner. Of a symbolic or hard link it replaces "
      "that one name. It leaves a .meta as it is, and drops the checkpoint's metrics, unless DST "
      "is SRC and no name or value changes. One that keep_best had kept is then kept for good.");
  usage.note(
      "Safetensors and .npz both hold bool, integers of 8 to 64 bits, float16, float32, float64 "
      "and complex64, under UTF-8 names. Safetensors adds bfloat16, float8 but for e4m3b11fnuz, "
      "and metadata in UTF-8, with format=pt by default. An .npz adds complex128 and strings that "
      "do not end in NUL. Neither holds quantized, 4-bit, 2-bit or variant tensors.");
}

// After a file's extension, the slash is more likely a slip.
bool Destination::is_folder() const {
  return may_be_folder && !as_prefix && internal::ends_in_separator(path) &&
         internal::format_of(path.substr(0, path.size() - 1)) == Format::kCheckpoint;
}

absl::Status Destination::check() const {
  if (format() != Format::kCheckpoint && (alignment || (max_shard_bytes && !is_folder()))) {
    return absl::InvalidArgumentError(
        alignment ? "--alignment applies only to checkpoints"
                  : "--max-shard-size applies only to checkpoints, and to a folder such as out/");
  }
  if (format() != Format::kNpz && compress) {
    return absl::InvalidArgumentError("--compress applies only to an .npz file");
  }
  if (format() == Format::kNpz && !metadata.empty()) {
    return absl::InvalidArgumentError(
        "--metadata does not apply to an .npz file, which holds none");
  }
  if (path.empty()) return absl::InvalidArgumentError("DST is empty");
  TFCKPT_RETURN_IF_ERROR(internal::check_place_to_write(*internal::file_system_for(path), path));

  const absl::StatusOr<FileInfo> found = internal::file_system_for(path)->stat(path);
  if (!found.ok() && !absl::IsNotFound(found.status())) return found.status();
  if (is_folder()) return Replacement::prepare(*this).status();
  if (internal::ends_in_separator(path) || (found.ok() && found->is_directory)) {
    return absl::InvalidArgumentError(
        absl::StrCat(path, " is a directory; name what to write in it, such as ",
                     internal::join_path(path, "model.ckpt"),
                     may_be_folder && !internal::ends_in_separator(path)
                         ? ", or end it in a slash for a Hugging Face model"
                         : ""));
  }
  if (format() == Format::kCheckpoint && found.ok()) {
    return absl::InvalidArgumentError(path +
                                      " is a file; a checkpoint needs a prefix that is none");
  }
  if (format() == Format::kCheckpoint) {
    if (!as_prefix) TFCKPT_RETURN_IF_ERROR(check_promises_no_file(path));
  } else if (const absl::Status index =
                 internal::file_system_for(path)->stat(internal::index_path(path)).status();
             internal::is_store_failure(path, index)) {
    return index;
  } else if (index.ok()) {
    return absl::AlreadyExistsError(
        path + " is the prefix of a checkpoint, which would hide a file of that name; move " +
        internal::index_path(path) + " and its data away, or choose another name");
  }
  return Replacement::prepare(*this).status();
}

absl::StatusOr<std::string> Destination::why_unsupported(const LazyTensor& tensor) const {
  if (absl::IsUnimplemented(tensor.readable)) return std::string(tensor.readable.message());
  TFCKPT_RETURN_IF_ERROR(tensor.readable);
  if (format() == Format::kSafetensors) return internal::why_not_in_safetensors(tensor);
  if (format() == Format::kNpz) return internal::why_not_in_npz(tensor);
  if (tensor.name.empty()) return "a checkpoint cannot hold an empty name";
  return tensor.name.size() > internal::kMaxNameBytes ? "its name is longer than 64 KiB" : "";
}

void Destination::take_metadata(const std::map<std::string, std::string>& source,
                                Console& console) {
  std::map<std::string, std::string> all = metadata;
  all.insert(source.begin(), source.end());
  const bool too_large = format() == Format::kCheckpoint && !internal::check_metadata(all).ok();
  const bool takes_none = too_large || format() == Format::kNpz;
  std::vector<std::string> lost;
  for (const auto& [key, value] : source) {
    if (metadata.count(key) != 0) continue;
    const bool is_text = internal::is_utf8(key) && internal::is_utf8(value);
    if (takes_none || (format() == Format::kSafetensors && !is_text)) {
      lost.push_back(key);
    } else {
      metadata.emplace(key, value);
    }
  }
  if (lost.empty()) return;
  const char* why = takes_none ? "an .npz file holds none" : "safetensors holds only UTF-8";
  if (too_large) why = "a checkpoint holds only 16 MiB";
  console.note(absl::StrCat("metadata is not carried over, since ", why, ": ", quote_list(lost)));
}

absl::Status Destination::write(std::vector<LazyTensor> tensors, const Origin& origin,
                                Console& console) const {
  TFCKPT_ASSIGN_OR_RETURN(const Replacement replacement, Replacement::prepare(*this));
  const bool in_place =
      std::any_of(origin.files.begin(), origin.files.end(),
                  [&](const std::string& file) { return replacement.replaces(file); });
  // The limit on new files is not meant for their directory.
  TFCKPT_RETURN_IF_ERROR(
      internal::make_directories(*internal::file_system_for(path), internal::directory_name(path)));

  // Ctrl-C and its like first make the write fail, so that its temporary files get removed.
  os::SignalWatch interrupts;
  TFCKPT_RETURN_IF_ERROR(interrupts.start(os::unhandled_interrupt_signals()));
  const absl::Cleanup raise_again = [&interrupts] {
    if (const int signal = interrupts.stop(); signal != 0) std::raise(signal);
  };
  Progress progress(console, "Writing", total_bytes(tensors), &interrupts);
  for (LazyTensor& tensor : tensors) tensor = progress.track(std::move(tensor));

  const uint32_t allowed = replacement.allowed_permissions(origin);
  std::optional<os::NewFileLimit> limit(allowed);
  const auto update_runs = [&] {
    if (in_place && origin.unchanged) return absl::OkStatus();
    limit.reset();  // A run's own files are as open as ever.
    absl::Status status = replacement.update_runs();
    limit.emplace(allowed);
    return status;
  };
  TFCKPT_RETURN_IF_ERROR(format() == Format::kCheckpoint
                             ? write_checkpoint(tensors, *this, update_runs)
                             : write_other_format(std::move(tensors), *this));
  replacement.finish();
  if (in_place && !origin.unchanged)
    console.warn(path + " was also SRC, and its old content is gone");
  return absl::OkStatus();
}

}  // namespace tfckpt::cli
