// Which of the POSIX systems this is, for the calls that only one of them has.
//
// With TFCKPT_PLAIN_POSIX defined, Linux does without its own calls as macOS must. That is how
// tests/platforms runs those paths. It still recognises FUSE and counts free memory, as macOS can.

#ifndef TFCKPT_OS_POSIX_SYSTEM_H_
#define TFCKPT_OS_POSIX_SYSTEM_H_

#if defined(__linux__) && !defined(TFCKPT_PLAIN_POSIX)
#define TFCKPT_LINUX
#elif defined(__APPLE__)
#define TFCKPT_MACOS
#endif

#endif  // TFCKPT_OS_POSIX_SYSTEM_H_
