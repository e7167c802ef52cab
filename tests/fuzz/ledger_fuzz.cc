// The ledger, and what a Saver does with it.

#include <string>
#include <vector>

#include "base/crc32c.h"
#include "format/run/ledger.h"
#include "fuzz/checkpoints.h"
#include "fuzz/fuzz.h"

namespace tfckpt::fuzz {
namespace {

const char* const kSampleLedger = "/run/.tfckpt-checkpoint.ledger";

std::vector<std::string> ledger_seeds() {
  const std::string settled = sample_run()->get(kSampleLedger).value_or("");
  absl::StatusOr<internal::Ledger> ledger = internal::decode_ledger(settled);
  require_ok(ledger.status());
  ledger->pending_state = ".tfckpt-checkpoint.state.tfckpt-tmp-0123456789abcdef";
  ledger->if_committed = ledger->inventory;
  ledger->if_committed.to_delete = {"m-2", "m-4", "n-1"};
  ledger->if_committed.replaced = {"m-3"};
  return {settled, internal::encode_ledger(*ledger)};
}

bool fuzz_ledger(std::string_view input) {
  std::string bytes(input);
  if (bytes.size() >= 4) {
    const size_t body = bytes.size() - 4;
    put_word(bytes, body, internal::mask_crc(internal::crc32c(input.substr(0, body))));
  }
  const absl::StatusOr<internal::Ledger> ledger = internal::decode_ledger(bytes);
  if (!ledger.ok()) return false;
  const std::string encoded = internal::encode_ledger(*ledger);
  const absl::StatusOr<internal::Ledger> again = internal::decode_ledger(encoded);
  require_ok(again.status());
  require(internal::encode_ledger(*again) == encoded, "a ledger survives encoding");

  const auto fs = sample_run();
  fs->put(kSampleLedger, bytes);
  resume_and_save(fs);
  require(fs->get("/run/m-4.index") && fs->get("/run/m-4.data-00000-of-00001"),
          "no ledger can cost a checkpoint that max_to_keep holds");
  return true;
}

const Target kLedgerTarget("ledger", ledger_seeds, fuzz_ledger);

}  // namespace
}  // namespace tfckpt::fuzz
