// Readers take any block size, restart interval and index key. Those used here are
// TensorFlow's choices, so that equal tensors give equal files.

#include <algorithm>
#include <utility>

#include "base/crc32c.h"
#include "format/table/table.h"
#include "format/wire.h"

namespace tfckpt::internal {
namespace {

constexpr size_t kBlockBytes = size_t{256} << 10;
constexpr size_t kRestartInterval = 16;

size_t common_prefix(std::string_view a, std::string_view b) {
  return static_cast<size_t>(std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first -
                             a.begin());
}

void put_table_entry(std::string& out, size_t shared, std::string_view key,
                     std::string_view value) {
  wire::put_varint(out, shared);
  wire::put_varint(out, key.size() - shared);
  wire::put_varint(out, value.size());
  out.append(key.substr(shared));
  out.append(value);
}

// Ends the block whose entries are `file` from `start` on, and gives its handle.
std::string finish_block(std::string& file, size_t start, const std::vector<uint32_t>& restarts) {
  for (const uint32_t restart : restarts) wire::put_fixed(file, restart);
  // Even an empty block has one restart point.
  if (restarts.empty()) wire::put_fixed(file, uint32_t{0});
  wire::put_fixed(file, static_cast<uint32_t>(std::max<size_t>(restarts.size(), 1)));
  std::string handle;
  wire::put_varint(handle, start);
  wire::put_varint(handle, file.size() - start);
  file.push_back(static_cast<char>(kRawBlock));
  wire::put_fixed(file, mask_crc(crc32c(std::string_view(file).substr(start))));
  return handle;
}

// The first `at` bytes of `key`, and then its next byte plus one.
std::string bumped_prefix(std::string_view key, size_t at) {
  std::string prefix(key.substr(0, at + 1));
  prefix.back() = static_cast<char>(static_cast<uint8_t>(prefix.back()) + 1);
  return prefix;
}

std::string key_between(std::string_view last, std::string_view next) {
  const size_t at = common_prefix(last, next);
  const bool has_room = at < last.size() && at < next.size() &&
                        static_cast<uint8_t>(last[at]) + 1 < static_cast<uint8_t>(next[at]);
  return has_room ? bumped_prefix(last, at) : std::string(last);
}

std::string key_after(std::string_view last) {
  const size_t at = last.find_first_not_of('\xFF');
  return at == std::string_view::npos ? std::string(last) : bumped_prefix(last, at);
}

}  // namespace

TableWriter::TableWriter(size_t size_hint) { file_.reserve(size_hint); }

void TableWriter::add(std::string_view key, std::string_view value) {
  if (key.size() + value.size() >= 2 * kBlockBytes) close_block();
  if (!closed_handle_.empty()) index_closed_block(key_between(last_key_, key));

  size_t shared = 0;
  if (block_entries_++ % kRestartInterval == 0) {
    restarts_.push_back(static_cast<uint32_t>(file_.size() - block_start_));
  } else {
    shared = common_prefix(last_key_, key);
  }
  put_table_entry(file_, shared, key, value);
  last_key_.assign(key);
  if (file_.size() - block_start_ + 4 * restarts_.size() + 4 >= kBlockBytes) close_block();
}

std::string TableWriter::finish() && {
  close_block();
  if (!closed_handle_.empty()) index_closed_block(key_after(last_key_));
  std::string footer = finish_block(file_, file_.size(), {});
  const size_t index_start = file_.size();
  file_.append(index_);
  footer += finish_block(file_, index_start, index_restarts_);
  footer.resize(kTableFooterBytes - sizeof(kTableMagic));
  wire::put_fixed(footer, kTableMagic);
  file_.append(footer);
  return std::move(file_);
}

void TableWriter::close_block() {
  if (block_entries_ == 0) return;
  closed_handle_ = finish_block(file_, block_start_, restarts_);
  block_start_ = file_.size();
  block_entries_ = 0;
  restarts_.clear();
}

void TableWriter::index_closed_block(std::string_view limit) {
  index_restarts_.push_back(static_cast<uint32_t>(index_.size()));
  put_table_entry(index_, 0, limit, closed_handle_);
  closed_handle_.clear();
}

}  // namespace tfckpt::internal
