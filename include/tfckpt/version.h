// The version of these headers. docs/compatibility.md says what a later one keeps.

#ifndef TFCKPT_VERSION_H_
#define TFCKPT_VERSION_H_

// The build reads the project's version from these lines.
#define TFCKPT_VERSION_MAJOR 0
#define TFCKPT_VERSION_MINOR 1
#define TFCKPT_VERSION_PATCH 0
#define TFCKPT_VERSION_STRING "0.1.0"

#endif  // TFCKPT_VERSION_H_
