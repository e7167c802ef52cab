// Whenever memory runs out, a call gives a status, the run stays whole, and the next call works.

#include <cstdlib>
#include <memory>

#include "faults/process_limits.h"
#include "life/entry_points.h"
#include "life/failing_new.h"
#include "support/child_process.h"

namespace tfckpt::test {
namespace {

bool sweeps_in_full() { return std::getenv("TFCKPT_EXHAUSTIVE") != nullptr; }

class MemoryTest : public ::testing::TestWithParam<EntryPoint> {
 protected:
  static void expect_recovery(World& world, const absl::Status& status) {
    EXPECT_TRUE(status.ok() || absl::IsResourceExhausted(status)) << status;
    if (!GetParam().only_reads) world.expect_whole();
    world.advance();
    EXPECT_OK(GetParam().call(world));
    if (!GetParam().only_reads) world.expect_whole();
  }
};

TEST_P(MemoryTest, AnyAllocationMayFail) {
  std::unique_ptr<World> world;
  int failures = 0;
  for (const bool for_good : {false, true}) {
    for (int64_t allowed = 0; !HasFailure(); allowed += sweeps_in_full() ? 1 : 3 + allowed / 4) {
      SCOPED_TRACE(::testing::Message() << "after " << allowed << ", for good: " << for_good);
      if (!world || !GetParam().only_reads) {
        world.reset();
        world = std::make_unique<World>(2);
      }
      world->advance();
      fail_allocations_after(allowed, for_good);
      const absl::Status status = GetParam().call(*world);
      if (!stop_failing_allocations()) {
        EXPECT_OK(status);
        break;
      }
      failures += status.ok() ? 0 : 1;
      expect_recovery(*world, status);
    }
  }
  EXPECT_GT(failures, 0);
}

// Unlike that sweep, this one also denies stacks, mappings and what C libraries allocate.
TEST_P(MemoryTest, TheAddressSpaceMayEndAnywhere) {
  if (!kMemoryIsMeasurable) GTEST_SKIP() << "memory cannot be capped under a sanitizer";
  const uint64_t stride = sweeps_in_full() ? 128 << 10 : 512 << 10;
  for (uint64_t spare = 0; spare < (sweeps_in_full() ? 80 : 2) * stride; spare += stride) {
    const auto capped_call = [&] {
      World world(sweeps_in_full() ? 1000 : 100);
      world.advance();
      absl::Status status;
      {
        const auto used = static_cast<uint64_t>(process_status("VmSize:")) << 10;
        const ScopedLimit cap(RLIMIT_AS, used);
        // What the heap has free already would count as spare too.
        void** hoard = nullptr;
        while (auto* const more = static_cast<void**>(std::malloc(4096))) {
          *more = hoard;
          hoard = more;
        }
        rlimit raised{};
        getrlimit(RLIMIT_AS, &raised);
        raised.rlim_cur += spare;
        setrlimit(RLIMIT_AS, &raised);
        status = GetParam().call(world);
      }
      expect_recovery(world, status);
    };
    ASSERT_EQ(ending_of(capped_call), "exit 0") << "with " << spare << " bytes to spare";
  }
}

INSTANTIATE_TEST_SUITE_P(, MemoryTest, ::testing::ValuesIn(entry_points()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace tfckpt::test
