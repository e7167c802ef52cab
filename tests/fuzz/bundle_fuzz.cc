// A V2 checkpoint: `index` decodes the table alone, and `bundle` reads the data too.

#include <algorithm>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "base/crc32c.h"
#include "checkpoint/file_names.h"
#include "format/bundle/bundle_index.h"
#include "fuzz/checkpoints.h"
#include "fuzz/fuzz.h"
#include "support/testing.h"
#include "tfckpt/checkpoint_writer.h"

namespace tfckpt::fuzz {
namespace {

using internal::BundleIndex;
using internal::Placement;

// An input of `bundle` is the index, this, and the bytes of every shard.
constexpr std::string_view kBundleDivider = "<data>";

std::string joined_bundle(const std::string& index, const std::string& data) {
  return index + std::string(kBundleDivider) + data;
}

std::string written_bundle(const Variables& variables, size_t alignment) {
  const auto fs = std::make_shared<test::SimulatedFileSystem>();
  WriterOptions options;
  options.file_system = fs;
  options.alignment = alignment;
  absl::StatusOr<CheckpointWriter> writer = CheckpointWriter::open("/m", options);
  require_ok(writer.status());
  require_ok(writer->add(variables));
  require_ok(writer->finish());
  return joined_bundle(*fs->get("/m.index"), *fs->get("/m.data-00000-of-00001"));
}

std::vector<std::string> bundle_seeds() {
  std::vector<float> floats(6);
  std::iota(floats.begin(), floats.end(), 1.0F);
  const std::vector<std::string> strings = {"ab", "", std::string(200, 'c')};
  const std::vector<int16_t> none;
  const int64_t step = 7;
  const bool flag = true;
  std::vector<std::string> seeds = {
      written_bundle(Variables().add("w", floats, {2, 3}).add("global_step", step), 8),
      written_bundle(Variables().add("s", strings).add("none", none).add("flag", flag), 1),
      written_bundle(Variables()
                         .add_slice("e", floats, {3, 4}, {{0, 0}, {3, 2}})
                         .add_slice("e", floats, {3, 4}, {{0, 2}, {3, 2}})
                         .add_slice("t", strings, {6}, {{0}, {3}})
                         .add_slice("t", strings, {6}, {{3}, {3}}),
                     1)};
  // What only TensorFlow writes: Snappy blocks and variants.
  for (const char* name : {"index_snappy/model", "object_iterator/ckpt-1", "dtypes/model"}) {
    const std::string prefix = test::data_path("tensorflow/") + name;
    seeds.push_back(joined_bundle(test::file_contents(prefix + ".index"),
                                  test::file_contents(prefix + ".data-00000-of-00001")));
  }
  return seeds;
}

std::vector<std::string> index_seeds() {
  std::vector<std::string> seeds = bundle_seeds();
  for (std::string& seed : seeds) seed.resize(seed.find(kBundleDivider));
  for (const char* name : {"partitioned_multi_shard", "odd_names"}) {
    seeds.push_back(test::file_contents(test::data_path("tensorflow/") + name + "/model.index"));
  }
  return seeds;
}

std::optional<uint64_t> take_varint(const std::string& data, size_t& at, size_t end) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && at < end; shift += 7) {
    const auto byte = static_cast<uint8_t>(data[at++]);
    value |= uint64_t{byte & 127U} << shift;
    if (byte < 128) return value;
  }
  return std::nullopt;
}

// Repairs the checksums inside a tensor's bytes, and gives the one for its entry.
uint32_t repair_tensor(DType dtype, int64_t count, const Placement& place, std::string& data) {
  size_t at = place.offset;
  const size_t end = at + place.size;
  uint32_t crc = 0;
  const auto add_bytes = [&](size_t size) {
    crc = internal::crc32c_extend(crc, data.data() + at, size);
    at += size;
  };
  const auto add_own_checksum = [&] {
    if (end - at < 4) return;
    put_word(data, at, internal::mask_crc(crc));
    add_bytes(4);
  };
  for (int64_t i = 0; holds_strings(dtype) && i < count; ++i) {
    const std::optional<uint64_t> length = take_varint(data, at, end);
    if (!length) break;
    crc = internal::crc32c_extend(crc, &*length, dtype == DType::kString ? 4 : 8);
    if (dtype == DType::kString) continue;
    add_bytes(std::min<uint64_t>(*length, end - at));
    add_own_checksum();
  }
  if (dtype == DType::kString) add_own_checksum();
  add_bytes(end - at);
  return internal::mask_crc(crc);
}

void repair_entries(const BundleIndex& decoded, std::string& index, std::string& data) {
  const auto repair = [&](DType dtype, const Shape& shape, const Placement& place) {
    if (place.offset + place.size > data.size()) return;
    std::string field = "5....";  // The tag of the checksum's field.
    put_word(field, 1, place.masked_crc);
    const uint32_t right = repair_tensor(dtype, shape.num_elements(), place, data);
    if (const size_t at = index.find(field); at != std::string::npos)
      put_word(index, at + 1, right);
  };
  for (size_t t = 0; t < decoded.tensor_count(); ++t) {
    if (decoded.slices(t).empty()) repair(decoded.dtype(t), decoded.shape(t), decoded.placement(t));
    for (const auto& slice : decoded.slices(t)) {
      repair(decoded.dtype(t), slice.box.shape, slice.placement);
    }
  }
}

bool fuzz_index(std::string_view input) {
  const absl::StatusOr<BundleIndex> index = BundleIndex::decode(repair_table(input));
  if (!index.ok()) return false;
  for (size_t t = 0; t < index->tensor_count(); ++t) {
    require(t == 0 || index->name(t - 1) < index->name(t), "names ascend");
    require(index->shape(t).valid(), "shapes are valid");
    require(!index->slices(t).empty() || index->placement(t).shard < index->shard_count(),
            "shards exist");
    for (const auto& slice : index->slices(t))
      require(slice.box.fits(index->shape(t)), "slices fit");
  }
  return true;
}

bool fuzz_bundle(std::string_view input) {
  const size_t divider = input.find(kBundleDivider);
  if (divider == std::string_view::npos) return false;
  std::string index = repair_table(input.substr(0, divider));
  std::string data(input.substr(divider + kBundleDivider.size()));
  const auto fs = std::make_shared<test::SimulatedFileSystem>();
  if (const absl::StatusOr<BundleIndex> decoded = BundleIndex::decode(index); decoded.ok()) {
    repair_entries(*decoded, index, data);
    for (const int shard : decoded->used_shards()) {
      if (shard < 4) fs->put(internal::shard_path("/m", shard, decoded->shard_count()), data);
    }
  }
  fs->put("/m.index", repair_table(index));
  return read_in_every_way(fs, "/m");
}

const Target kIndexTarget("index", index_seeds, fuzz_index);
const Target kBundleTarget("bundle", bundle_seeds, fuzz_bundle);

}  // namespace
}  // namespace tfckpt::fuzz
