// The version of these headers.
//
// A program written against one release keeps compiling and working with every later one, and what
// one release stored opens whole in every later one. A later release may add fields at the end of a
// struct, enumerators, overloads, and virtual methods that have a default. Recompile when the minor
// version changes; only the C library keeps its binary interface.

#ifndef TFCKPT_VERSION_H_
#define TFCKPT_VERSION_H_

// The build reads the project's version from these lines.
#define TFCKPT_VERSION_MAJOR 0
#define TFCKPT_VERSION_MINOR 2
#define TFCKPT_VERSION_PATCH 0
#define TFCKPT_VERSION_STRING "0.2.0"

#endif  // TFCKPT_VERSION_H_
