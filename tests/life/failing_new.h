// Makes operator new fail, on any thread of the test program.

#ifndef TFCKPT_TESTS_LIFE_FAILING_NEW_H_
#define TFCKPT_TESTS_LIFE_FAILING_NEW_H_

#include <cstdint>

namespace tfckpt::test {

// Lets `allowed` allocations succeed. Then one fails, or with `for_good` all of them.
void fail_allocations_after(int64_t allowed, bool for_good);

// Ends that, and says whether any failed.
bool stop_failing_allocations();

}  // namespace tfckpt::test

#endif  // TFCKPT_TESTS_LIFE_FAILING_NEW_H_
