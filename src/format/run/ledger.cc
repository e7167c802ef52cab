#include "format/run/ledger.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/crc32c.h"
#include "base/text.h"
#include "format/message.h"
#include "format/wire.h"

namespace tfckpt::internal {

// Within one version of the file, a field may be added only if an older library can safely drop it.

template <>
inline constexpr auto wire::kFields<CheckpointRecord> = [](auto& record, auto& field) {
  field(1, record.name);
  field(2, record.step);
  field(3, record.timestamp);
  field(4, record.metrics);
  field(5, record.listed);
  field(6, record.pinned);
  field(7, record.permanent);
  field(8, record.abandoned);
  field(9, record.best_for);
  field(12, record.nan_since);
  field(13, record.permanent_by);
  field(14, record.awaits);
  field(15, record.revision);
};

template <>
inline constexpr auto wire::kFields<Stretch> = [](auto& stretch, auto& field) {
  field(1, stretch.token);
  field(2, stretch.commits);
  field(3, stretch.from_step, wire::Form::kZigZag);
  field(4, stretch.unchecked);
};

template <>
inline constexpr auto wire::kFields<Inventory> = [](auto& inventory, auto& field) {
  field(1, inventory.records);
  field(2, inventory.latest);
  field(3, inventory.to_delete);
  field(4, inventory.replaced);
  field(5, inventory.lineage.stretches);
  field(6, inventory.lineage.unpins);
  field(14, inventory.best_counts);
  field(15, inventory.pruned);
};

template <>
inline constexpr auto wire::kFields<Ledger> = [](auto& ledger, auto& field) {
  field(1, ledger.inventory);
  field(2, ledger.pending_state);
  if (!wire::kEncoding<decltype(field)> || !ledger.pending_state.empty()) {
    field(3, ledger.if_committed);
  }
  field(4, ledger.writer);
};

namespace {

constexpr std::string_view kLedgerMagic = "tfckpt ledger\n";
constexpr size_t kLedgerWord = sizeof(uint32_t);

// These names lead to deletions, so none may lead out of the directory.
bool has_only_base_names(const Inventory& inventory) {
  const auto is_base = [](const std::string& name) {
    return !name.empty() && name.find_first_of(std::string_view("/\0", 2)) == std::string::npos;
  };
  return std::all_of(inventory.records.begin(), inventory.records.end(),
                     [&](const CheckpointRecord& record) { return is_base(record.name); }) &&
         std::all_of(inventory.to_delete.begin(), inventory.to_delete.end(), is_base) &&
         std::all_of(inventory.replaced.begin(), inventory.replaced.end(), is_base);
}

}  // namespace

const CheckpointRecord* Inventory::find(std::string_view name) const {
  const auto found = std::find_if(records.rbegin(), records.rend(),
                                  [&](const auto& record) { return record.name == name; });
  return found == records.rend() ? nullptr : &*found;
}

CheckpointRecord* Inventory::find(std::string_view name) {
  return const_cast<CheckpointRecord*>(std::as_const(*this).find(name));
}

std::string encode_ledger(const Ledger& ledger) {
  std::string bytes(kLedgerMagic);
  wire::put_fixed<uint32_t>(bytes, kLedgerVersion);
  bytes += wire::encode(ledger);
  wire::put_fixed<uint32_t>(bytes, mask_crc(crc32c(bytes)));
  return bytes;
}

absl::StatusOr<Ledger> decode_ledger(std::string_view bytes) {
  if (bytes.size() < kLedgerMagic.size() + 2 * kLedgerWord || bytes.size() > kMaxLedgerBytes ||
      !starts_with(bytes, kLedgerMagic)) {
    return absl::DataLossError("it is not a ledger");
  }
  std::string_view body = bytes.substr(0, bytes.size() - kLedgerWord);
  if (mask_crc(crc32c(body)) != wire::load<uint32_t>(bytes.data() + body.size())) {
    return absl::DataLossError("its checksum is wrong");
  }
  body.remove_prefix(kLedgerMagic.size());
  if (const uint32_t version = wire::load<uint32_t>(body.data()); version > kLedgerVersion) {
    return absl::FailedPreconditionError(cat("a newer tfckpt wrote it, in version ", version,
                                             ", and this one knows version ", kLedgerVersion));
  }
  body.remove_prefix(kLedgerWord);

  Ledger ledger;
  if (!wire::decode(body, ledger)) return absl::DataLossError("its content does not parse");
  for (Inventory* inventory : {&ledger.inventory, &ledger.if_committed}) {
    for (CheckpointRecord& record : inventory->records) {
      if (!std::isfinite(record.timestamp)) record.timestamp = 0;
    }
  }
  if (!has_only_base_names(ledger.inventory) || !has_only_base_names(ledger.if_committed)) {
    return absl::DataLossError("it names a path outside its directory");
  }
  return ledger;
}

}  // namespace tfckpt::internal
