#include "fuzz/checkpoints.h"

#include <algorithm>
#include <vector>

#include "base/crc32c.h"
#include "format/table/table.h"
#include "fuzz/fuzz.h"
#include "tfckpt/tfckpt.h"

namespace tfckpt::fuzz {
namespace {

void repair_block(std::string& table, const internal::BlockHandle& block) {
  const uint32_t crc = internal::crc32c({table.data() + block.offset, block.size + 1});
  put_word(table, block.offset + block.size + 1, internal::mask_crc(crc));
}

void compare_other_reads(const CheckpointReader& reader, const std::string& name,
                         const Tensor& whole) {
  require_ok(reader.verify(name));
  if (const auto mapped = reader.map_tensor(name); mapped.ok()) {
    require(mapped->bytes() == whole.bytes(), "a mapped tensor equals the one read");
  }
  if (const auto stream = reader.open_stream(name); stream.ok()) {
    std::vector<uint8_t> bytes(whole.bytes().size());
    require_ok((*stream)->read(absl::MakeSpan(bytes)));
    require(absl::MakeConstSpan(bytes) == whole.bytes(), "a streamed tensor equals the one read");
  }
  if (whole.shape().empty() || whole.shape()[0] < 2) return;
  Box tail = Box::whole(whole.shape());
  tail.start[0] = 1;
  tail.shape[0] -= 1;
  const absl::StatusOr<Tensor> part = reader.get_tensor(name, tail);
  require_ok(part.status());
  require(part->bytes() == whole.bytes().last(part->bytes().size()), "a box is part of the whole");
}

absl::StatusOr<Saver> open_sample_saver(const std::shared_ptr<FileSystem>& fs, float& weight) {
  SaverOptions options;
  options.file_system = fs;
  options.max_to_keep = 2;
  options.keep_checkpoint_every_n_hours = 1;
  options.keep_best = {{"loss", 1, Best::kLowest}};
  options.clock = [] { return 1700000000.0; };
  return Saver::open(Variables().add("w", weight), "/run/m", options);
}

}  // namespace

void put_word(std::string& bytes, size_t offset, uint32_t value) {
  for (size_t i = 0; i < 4; ++i) bytes[offset + i] = static_cast<char>(value >> (8 * i));
}

std::string repair_table(std::string_view table) {
  std::string repaired(table);
  const std::string_view tail =
      table.substr(table.size() - std::min(table.size(), internal::kTableFooterBytes));
  const auto index = internal::parse_table_footer(tail, table.size());
  if (!index.ok()) return repaired;
  repair_block(repaired, *index);

  std::string scratch;
  const std::string stored =
      repaired.substr(index->offset, index->size + internal::kBlockTrailerBytes);
  const auto contents = internal::unpack_block(stored, index->offset, scratch);
  if (!contents.ok()) return repaired;
  const auto blocks = internal::parse_index_block(*contents, table.size());
  if (!blocks.ok()) return repaired;
  for (const internal::DataBlock& block : *blocks) repair_block(repaired, block.handle);
  return repaired;
}

bool read_in_every_way(const std::shared_ptr<FileSystem>& fs, const std::string& prefix) {
  ReaderOptions options;
  options.file_system = fs;
  options.transfer.max_threads = 1;
  const absl::StatusOr<CheckpointReader> reader = CheckpointReader::open(prefix, options);
  if (!reader.ok()) return false;
  reader->debug_string();
  reader->step().IgnoreError();
  reader->get_tensor("no/such_name:0").IgnoreError();

  bool all_read = true;
  for (const StoredTensor& stored : reader->tensors()) {
    require(reader->has_tensor(stored.name), "a listed tensor can be found");
    const absl::StatusOr<Tensor> tensor = reader->get_tensor(stored.name);
    if (!tensor.ok()) {
      all_read = false;
      reader->verify(stored.name).IgnoreError();
      continue;
    }
    require(tensor->dtype() == stored.dtype && tensor->shape() == stored.shape,
            "a tensor is as it was listed");
    compare_other_reads(*reader, stored.name, *tensor);
  }
  return all_read;
}

std::shared_ptr<test::SimulatedFileSystem> sample_run() {
  static const test::SimulatedDisk disk = [] {
    const auto fs = std::make_shared<test::SimulatedFileSystem>();
    float weight = 4;
    absl::StatusOr<Saver> saver = open_sample_saver(fs, weight);
    require_ok(saver.status());
    for (int step = 1; step <= 4; ++step) {
      require_ok(saver->save(step, {{{"loss", 1.0 / step}}, step == 1}).status());
    }
    fs->put("/run/n-1.index", fs->get("/run/m-1.index").value_or(""));
    return fs->disk();
  }();
  return std::make_shared<test::SimulatedFileSystem>(test::FileSystemFeatures(), disk);
}

void resume_and_save(const std::shared_ptr<test::SimulatedFileSystem>& fs) {
  list_checkpoints("/run", {"checkpoint", fs}).IgnoreError();
  best_checkpoint("/run", "loss", Best::kLowest, {"checkpoint", fs}).IgnoreError();
  latest_checkpoint("/run", {"checkpoint", fs}).IgnoreError();

  float weight = 0;
  absl::StatusOr<Saver> saver = open_sample_saver(fs, weight);
  require_ok(saver.status());
  if (saver->restore_latest().ok()) require(weight == 4, "it is no fresh start");
  require(fs->get("/run/m-4.index").has_value(), "resuming deletes nothing");
  if (saver->save(9).ok()) {
    const absl::StatusOr<RestoreReport> report = saver->restore_latest();
    require_ok(report.status());
    require(report->step == 9, "the run resumes from what it saved");
  }
  require(fs->get("/run/n-1.index").has_value(), "another prefix is left alone");
}

}  // namespace tfckpt::fuzz
