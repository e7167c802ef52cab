#include "format/run/ledger.h"

#include <algorithm>
#include <cmath>

#include "base/crc32c.h"
#include "base/text.h"
#include "format/arena_message.h"
#include "format/wire.h"
#include "tfckpt/ledger.pb.h"

namespace tfckpt::internal {
namespace {

constexpr std::string_view kLedgerMagic = "tfckpt ledger\n";
constexpr size_t kLedgerWord = sizeof(uint32_t);

void inventory_to_wire(const Inventory& inventory, ledger_wire::Inventory& wire) {
  for (const CheckpointRecord& record : inventory.records) {
    ledger_wire::Record& out = *wire.add_records();
    out.set_name(record.name);
    if (record.step) out.set_step(*record.step);
    out.set_timestamp(record.timestamp);
    for (const auto& [name, value] : record.metrics) {
      ledger_wire::Metric& metric = *out.add_metrics();
      metric.set_name(name);
      metric.set_value(value);
    }
    out.set_listed(record.listed);
    out.set_pinned(record.pinned);
    out.set_permanent(record.permanent);
    out.set_abandoned(record.abandoned);
    for (const std::string& rule : record.best_for) out.add_best_for(rule);
  }
  wire.set_latest(inventory.latest);
  for (const std::string& name : inventory.to_delete) wire.add_to_delete(name);
  for (const std::string& name : inventory.replaced) wire.add_replaced(name);
  for (const Stretch& stretch : inventory.lineage.stretches) {
    ledger_wire::Stretch& out = *wire.add_stretches();
    out.set_token(stretch.token);
    out.set_commits(stretch.commits);
    out.set_from_step(stretch.from_step);
    out.set_unchecked(stretch.unchecked);
  }
  for (const std::string& unpin : inventory.lineage.unpins) wire.add_unpins(unpin);
}

Inventory inventory_from_wire(const ledger_wire::Inventory& wire) {
  Inventory inventory;
  for (const ledger_wire::Record& in : wire.records()) {
    CheckpointRecord& record = inventory.records.emplace_back();
    record.name = in.name();
    if (in.known_step_case() == ledger_wire::Record::kStep) record.step = in.step();
    record.timestamp = std::isfinite(in.timestamp()) ? in.timestamp() : 0;
    for (const auto& metric : in.metrics()) record.metrics[metric.name()] = metric.value();
    record.listed = in.listed();
    record.pinned = in.pinned();
    record.permanent = in.permanent();
    record.abandoned = in.abandoned();
    record.best_for.assign(in.best_for().begin(), in.best_for().end());
  }
  inventory.latest = wire.latest();
  inventory.to_delete.assign(wire.to_delete().begin(), wire.to_delete().end());
  inventory.replaced.assign(wire.replaced().begin(), wire.replaced().end());
  for (const ledger_wire::Stretch& in : wire.stretches()) {
    inventory.lineage.stretches.push_back(
        {in.token(), in.commits(), in.from_step(), in.unchecked()});
  }
  inventory.lineage.unpins.assign(wire.unpins().begin(), wire.unpins().end());
  return inventory;
}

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

std::string encode_ledger(const Ledger& ledger) {
  const ArenaMessage<ledger_wire::Ledger> arena;
  ledger_wire::Ledger& wire = *arena;
  inventory_to_wire(ledger.inventory, *wire.mutable_inventory());
  wire.set_writer(ledger.writer);
  if (!ledger.pending_state.empty()) {
    wire.set_pending_state(ledger.pending_state);
    inventory_to_wire(ledger.if_committed, *wire.mutable_if_committed());
  }
  std::string bytes(kLedgerMagic);
  wire::put_fixed<uint32_t>(bytes, kLedgerVersion);
  bytes += wire.SerializeAsString();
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

  const ArenaMessage<ledger_wire::Ledger> arena;
  ledger_wire::Ledger& wire = *arena;
  if (!wire.ParseFromArray(body.data(), static_cast<int>(body.size()))) {
    return absl::DataLossError("its content does not parse");
  }
  Ledger ledger{inventory_from_wire(wire.inventory()), wire.pending_state(),
                inventory_from_wire(wire.if_committed()), wire.writer()};
  if (!has_only_base_names(ledger.inventory) || !has_only_base_names(ledger.if_committed)) {
    return absl::DataLossError("it names a path outside its directory");
  }
  return ledger;
}

}  // namespace tfckpt::internal
