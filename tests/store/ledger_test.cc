#include "format/run/ledger.h"

#include "base/crc32c.h"
#include "saver/toy_run.h"

namespace tfckpt::test {
namespace {

using internal::decode_ledger;
using internal::encode_ledger;

// The same ledger as a later release would have written it.
std::string with_next_version(std::string bytes) {
  ++bytes[bytes.find('\n') + 1];
  bytes.resize(bytes.size() - 4);
  const uint32_t crc = internal::mask_crc(internal::crc32c(bytes));
  for (int shift = 0; shift < 32; shift += 8) bytes.push_back(static_cast<char>(crc >> shift));
  return bytes;
}

TEST(LedgerTest, AnyChangedByteIsDamage) {
  internal::Ledger ledger;
  ledger.inventory.records.emplace_back().name = "m-1";
  const std::string bytes = encode_ledger(ledger);
  ASSERT_OK(decode_ledger(bytes));
  for (size_t i = 0; i < bytes.size(); ++i) {
    std::string changed = bytes;
    changed[i] ^= 2;
    EXPECT_TRUE(absl::IsDataLoss(decode_ledger(changed).status())) << i;
    EXPECT_TRUE(absl::IsDataLoss(decode_ledger(bytes.substr(0, i)).status())) << i;
  }
}

TEST(LedgerTest, CannotDeleteAnythingOutsideItsDirectory) {
  internal::Ledger ledger;
  ledger.inventory.to_delete = {"../other/m-1"};
  EXPECT_ERROR(decode_ledger(encode_ledger(ledger)), kDataLoss, "outside");
}

TEST(LedgerTest, OneFromANewerVersionIsNeverOverwritten) {
  ToyRun run;
  run.train_to(1);
  const std::string path = run.dir / ".tfckpt-checkpoint.ledger";
  const std::string newer = with_next_version(file_contents(path));
  set_file_contents(path, newer);
  {
    Saver saver = run.open();
    EXPECT_ERROR(saver.restore_latest(), kFailedPrecondition, path, "newer tfckpt");
    EXPECT_ERROR(saver.save(2), kFailedPrecondition, "version 2");
  }
  EXPECT_ERROR(pin_checkpoint(run.prefix(1)), kFailedPrecondition, "newer tfckpt");
  EXPECT_ERROR(repair_checkpoint_state(run.dir.path()), kFailedPrecondition, "newer tfckpt");
  EXPECT_EQ(file_contents(path), newer);
  EXPECT_OK(Restorer(run.variables).restore(run.dir.path()));
}

TEST(LedgerTest, ADamagedOneSparesWhatItMayHavePinned) {
  ToyRun run;
  run.options.max_to_keep = 2;
  run.train_to(2);
  ASSERT_OK(pin_checkpoint(run.prefix(1)));
  set_file_contents(run.dir / ".tfckpt-checkpoint.ledger", "garbage");
  const LogCapture log;
  run.train_to(6);
  EXPECT_EQ(run.steps_on_disk(), "1 2 5 6");
  EXPECT_THAT(log.text(), ::testing::HasSubstr("pins and metrics are lost"));
}

}  // namespace
}  // namespace tfckpt::test
