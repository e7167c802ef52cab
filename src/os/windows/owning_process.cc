#include "tfckpt/internal/owning_process.h"

#include "os/windows/win32.h"

namespace tfckpt::internal {

// Windows has no fork(). But at exit it ends all other threads, whatever locks they hold, before it
// runs the destructors of DLLs. Those are then no better off than a forked child, so that counts.
uint64_t forks_so_far() {
  static auto* const is_ending =
      os::loaded_function<BOOLEAN()>(L"ntdll", "RtlDllShutdownInProgress");
  return is_ending != nullptr && is_ending() ? 1 : 0;
}

}  // namespace tfckpt::internal
