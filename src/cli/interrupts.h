// Stops long work cleanly.

#ifndef TFCKPT_CLI_INTERRUPTS_H_
#define TFCKPT_CLI_INTERRUPTS_H_

namespace tfckpt::cli {

// While one lives, SIGINT, SIGTERM and SIGHUP make Progress::advance() fail, so that
// temporary files get removed. The destructor then raises the signal again.
class DeferredInterrupts {
 public:
  DeferredInterrupts();
  DeferredInterrupts(const DeferredInterrupts&) = delete;
  DeferredInterrupts& operator=(const DeferredInterrupts&) = delete;
  ~DeferredInterrupts();

  static bool caught();
};

}  // namespace tfckpt::cli

#endif  // TFCKPT_CLI_INTERRUPTS_H_
