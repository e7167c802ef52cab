#include "format/sniff.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "base/text.h"
#include "format/wire.h"

namespace tfckpt::internal {
namespace {

struct Signature {
  std::string_view start;
  std::string_view what;
};

// Long enough that tensor data never starts like this by chance.
constexpr Signature kCertainSignatures[] = {
    {"version https://git-lfs.",
     "a Git LFS pointer, not the file that it stands for; run `git lfs pull` in its repository"},
    {"/annex/objects/",
     "a git-annex pointer, not the file that it stands for; run `git annex get` in its repository"},
    {"\x89HDF\r\n\x1A\n",
     "an HDF5 file (Keras .h5), not a TensorFlow checkpoint; load it in Keras and save it with "
     "tf.train.Checkpoint"},
};

constexpr Signature kLikelySignatures[] = {
    {"PK\x03\x04",
     "a zip archive, not a TensorFlow checkpoint; unpack it if it holds one. `tfckpt convert` "
     "takes an .npz, and a .keras or PyTorch file needs its own framework"},
    {"\x1F\x8B", "a gzip archive; unpack it first"},
    {"\xFD"
     "7zXZ",
     "an xz archive; unpack it first"},
    {"\x28\xB5\x2F\xFD", "a Zstandard archive; unpack it first"},
    {"BZh", "a bzip2 archive; unpack it first"},
    {"7z\xBC\xAF\x27\x1C", "a 7-Zip archive; unpack it first"},
    {"Rar!\x1A\x07", "a RAR archive; unpack it first"},
    {"\x93NUMPY",
     "a NumPy .npy file, not a TensorFlow checkpoint; `tfckpt convert` takes arrays in an .npz"},
    {"GGUF", "a GGUF model, not a TensorFlow checkpoint"},
    {"model_checkpoint_path", "a state file, which only names checkpoints; open its directory"},
};

template <size_t kCount>
std::optional<std::string> match_signature(std::string_view start,
                                           const Signature (&signatures)[kCount]) {
  for (const Signature& signature : signatures) {
    if (starts_with(start, signature.start)) return std::string(signature.what);
  }
  return std::nullopt;
}

bool has_at(std::string_view start, size_t offset, std::string_view bytes) {
  return start.size() >= offset && starts_with(start.substr(offset), bytes);
}

std::optional<std::string> describe_markup(std::string_view start) {
  if (starts_with(start, "\xEF\xBB\xBF")) start.remove_prefix(3);
  const std::string text = absl::AsciiStrToLower(absl::StripLeadingAsciiWhitespace(to_absl(start)));
  const char* kind = nullptr;
  if (starts_with(text, "<?xml") || starts_with(text, "<error>")) kind = "an XML document";
  for (const char* opening : {"<!doctype html", "<html", "<head>", "<body"}) {
    if (starts_with(text, "<") && text.find(opening) != std::string::npos) kind = "an HTML page";
  }
  if (kind == nullptr) return std::nullopt;
  return cat(kind, ", probably what a server sent in place of the file; download it again from ",
             "a link to the raw file");
}

bool is_plain_text(std::string_view start) {
  return std::all_of(start.begin(), start.end(), [](char c) {
    return static_cast<uint8_t>(c) >= ' ' || c == '\n' || c == '\r' || c == '\t';
  });
}

}  // namespace

std::optional<std::string> describe_foreign_shard(std::string_view start) {
  start = start.substr(0, kSniffBytes);
  if (auto what = match_signature(start, kCertainSignatures)) return what;
  return describe_markup(start);
}

std::optional<std::string> describe_foreign_file(std::string_view start) {
  start = start.substr(0, kSniffBytes);
  if (start.empty())
    return "empty (0 bytes), as after an interrupted copy or a full disk; copy it again";
  if (auto what = describe_foreign_shard(start)) return what;
  if (auto what = match_signature(start, kLikelySignatures)) return what;
  if (start.size() >= 8 && start.find_first_not_of('\0') == std::string_view::npos) {
    return "filled with NUL bytes at its start, as after a crash or an unfinished download; copy "
           "it again";
  }
  if (has_at(start, 8, "{\"") && wire::load<uint64_t>(start.data()) < uint64_t{1} << 30) {
    return "a safetensors file, not a TensorFlow checkpoint; `tfckpt convert` makes one of it";
  }
  if (has_at(start, 257, "ustar")) return "a tar archive; unpack it first";
  if (has_at(start, 4, "TFL3")) return "a TensorFlow Lite model, not a checkpoint";
  if (has_at(start, 23, "brain.Event")) {
    return "a TensorBoard event file, not a checkpoint; open its directory";
  }
  if (start.size() > 1 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5) {
    return "a Python pickle (perhaps from PyTorch), not a TensorFlow checkpoint; save it as "
           "safetensors and use `tfckpt convert`";
  }
  if (is_plain_text(start)) {
    return cat("text that starts ", quote(start.substr(0, std::min<size_t>(start.find('\n'), 60))),
               ", not a part of a checkpoint; if it was downloaded, fetch it again");
  }
  return std::nullopt;
}

}  // namespace tfckpt::internal
