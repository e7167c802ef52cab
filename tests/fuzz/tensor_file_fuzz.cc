// The parsers of safetensors, zip and .npy, and those of the command's rename files and slices.

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cli/file_bytes.h"
#include "cli/json.h"
#include "cli/rewrite/rename_file.h"
#include "cli/tensor_list.h"
#include "cli/values/slice.h"
#include "format/json.h"
#include "format/npz/npy_header.h"
#include "format/safetensors/index.h"
#include "fuzz/fuzz.h"
#include "publish/npz_writer.h"
#include "publish/safetensors_writer.h"
#include "support/simulated_file_system.h"

namespace tfckpt::fuzz {
namespace {

using cli::LazyTensor;

LazyTensor counting_tensor(const std::string& name, DType dtype, const Shape& shape) {
  LazyTensor tensor;
  tensor.name = name;
  tensor.dtype = dtype;
  tensor.shape = shape;
  tensor.open = [size = tensor.count() * dtype_size(dtype)] {
    return cli::make_stream(size, [next = uint8_t{0}](cli::MutableBytes out) mutable {
      for (uint8_t& byte : out) byte = next++;
      return absl::OkStatus();
    });
  };
  tensor.load = [shape, count = tensor.count()] {
    return Tensor::from_values(std::vector<std::string>(count, "text"), shape);
  };
  return tensor;
}

std::vector<LazyTensor> seed_tensors(DType third) {
  return {counting_tensor("a/w", DType::kFloat32, {2, 3}), counting_tensor("b", DType::kInt64, {}),
          counting_tensor("c", third, {2}), counting_tensor("empty", DType::kBool, {0, 4})};
}

std::string safetensors_file(const std::vector<LazyTensor>& tensors) {
  const absl::StatusOr<std::string> bytes = test::written_bytes([&](internal::OutputFile& out) {
    const TransferOptions transfer;
    internal::Progress progress(transfer, 0);
    return internal::write_safetensors(tensors, {{"format", "pt"}}, transfer, progress, out);
  });
  require_ok(bytes.status());
  return *bytes;
}

std::string npz_file(const std::vector<LazyTensor>& tensors, bool compress) {
  const absl::StatusOr<std::string> bytes = test::written_bytes(
      [&](internal::OutputFile& out) { return internal::write_npz(tensors, compress, out); });
  require_ok(bytes.status());
  return *bytes;
}

absl::StatusOr<cli::TensorList> open_bytes(const std::string& path, std::string_view bytes) {
  const auto disk = std::make_shared<test::SimulatedFileSystem>();
  disk->put(path, bytes);
  ReaderOptions options;
  options.file_system = disk;
  return cli::TensorList::open(path, options);
}

// Whether the file opens, and gives every tensor.
bool reads_whole(const std::string& path, std::string_view bytes) {
  const absl::StatusOr<cli::TensorList> file = open_bytes(path, bytes);
  if (!file.ok()) return false;
  bool whole = true;
  for (const LazyTensor& tensor : file->tensors) {
    require(tensor.shape.valid(), "a listed shape is valid");
    require(tensor.bytes / 1032 <= bytes.size(), "a tensor is backed by the file's bytes");
    require_ok(internal::parse_json(cli::Json(tensor.name).compact(),
                                    [](const internal::JsonEvent&) { return absl::OkStatus(); }));
    absl::Status status = tensor.readable;
    if (status.ok() && holds_strings(tensor.dtype)) {
      status = tensor.load().status();
    } else if (status.ok()) {
      status = internal::drain(tensor, [](cli::Bytes) { return absl::OkStatus(); });
    }
    require(!absl::IsOutOfRange(status), "a stream is as long as its tensor");
    require(file->reader->verify(tensor.name).ok() == status.ok(), "both ways of reading agree");
    whole = whole && status.ok();
  }
  return whole;
}

std::vector<std::string> safetensors_seeds() {
  return {safetensors_file(seed_tensors(DType::kBFloat16))};
}

// Also with the header's length mended, as if the JSON ended at the last brace.
bool fuzz_safetensors(std::string_view input) {
  if (const size_t end = input.rfind('}'); end != input.npos && end >= 8) {
    reads_whole("/a.safetensors", test::little_endian(end - 7, 8).append(input.substr(8)));
  }
  return reads_whole("/a.safetensors", input);
}

std::vector<std::string> model_index_seeds() {
  return {internal::encode_model_index({{"a/w", "a.safetensors"}, {"b", "a.safetensors"}}, 32)};
}

// A sound shard lies beside the index, and another outside its folder.
bool fuzz_model_index(std::string_view input) {
  const auto disk = std::make_shared<test::SimulatedFileSystem>();
  for (const char* shard : {"/m/a.safetensors", "/a.safetensors"}) {
    disk->put(shard, safetensors_seeds()[0]);
  }
  disk->put("/m/model.safetensors.index.json", input);
  ReaderOptions options;
  options.file_system = disk;
  const absl::StatusOr<cli::TensorList> model = cli::TensorList::open("/m", options);
  if (!model.ok()) return false;
  for (const internal::StoredFile& file : model->checkpoint().files()) {
    require(file.path.rfind("/m/", 0) == 0 && file.path.find("/../") == std::string::npos,
            "an index leads only to files in its folder");
  }
  for (const LazyTensor& tensor : model->tensors) require_ok(model->reader->verify(tensor.name));
  return true;
}

std::vector<std::string> npz_seeds() {
  return {npz_file(seed_tensors(DType::kString), false),
          npz_file(seed_tensors(DType::kComplex64), true)};
}

// A CRC is checked only after the member has been parsed, so it needs no mending.
bool fuzz_npz(std::string_view input) { return reads_whole("/a.npz", input); }

std::vector<std::string> npy_seeds() {
  const auto array = [](const std::string& dictionary, const std::string& elements) {
    return "\x93NUMPY" + test::little_endian(2, 2) + test::little_endian(dictionary.size(), 4) +
           dictionary + elements;
  };
  return {
      internal::npy_header_bytes(DType::kFloat32, 4, {3}) + std::string(12, 'x'),
      array("{'descr': '>c8', 'fortran_order': True, 'shape': (2, 1, 3), }", std::string(48, 'x')),
      array("{'descr': '|S2', 'fortran_order': True, 'shape': (2L, 2L)}", "aabbccdd"),
      array("{\"descr\":'<U1','fortran_order':False,'shape':()}", test::little_endian(0x1f642, 4))};
}

// The input is the one member of a sound archive.
bool fuzz_npy(std::string_view input) {
  const absl::StatusOr<std::string> archive = test::zip_bytes({{"a.npy", std::string(input)}});
  require_ok(archive.status());
  return reads_whole("/a.npz", *archive);
}

std::vector<std::string> rename_file_seeds() {
  return {"old,new\r\n\"a\",\"x,\"\"y\"\r\n", "b -> c  # why\n", R"({"a": "x", "b:0": "y"})",
          std::string("\xff\xfe"
                      "a\0\t\0\x3d\xd8\x42\xde",
                      10)};
}

bool fuzz_rename_file(std::string_view input) {
  static const cli::TensorList& source = *new cli::TensorList(
      open_bytes("/a.safetensors", safetensors_file({counting_tensor("a", DType::kBool, {}),
                                                     counting_tensor("b", DType::kBool, {})}))
          .value());
  const auto names = cli::parse_rename_file(input, source);
  if (!names.ok()) return false;
  for (const auto& [from, to] : *names) {
    require(source.find_exact(from) != nullptr, "only tensors are renamed");
  }
  return true;
}

std::vector<std::string> slice_index_seeds() { return {"[1, ..., ::2]", "-1:,0:9:3,", "2:1"}; }

bool fuzz_slice_index(std::string_view input) {
  const auto part =
      cli::slice_tensor(counting_tensor("a", DType::kInt16, {3, 4, 5}), std::string(input));
  if (part.ok()) require_ok(internal::drain(*part, [](cli::Bytes) { return absl::OkStatus(); }));
  return part.ok();
}

const Target kSafetensorsTarget("safetensors", safetensors_seeds, fuzz_safetensors);
const Target kModelIndexTarget("model_index", model_index_seeds, fuzz_model_index);
const Target kNpzTarget("npz", npz_seeds, fuzz_npz);
const Target kNpyTarget("npy", npy_seeds, fuzz_npy);
const Target kRenameFileTarget("rename_file", rename_file_seeds, fuzz_rename_file);
const Target kSliceIndexTarget("slice_index", slice_index_seeds, fuzz_slice_index);

}  // namespace
}  // namespace tfckpt::fuzz
