// Which symbols a shared build exports, and which programs can link them. No other public header
// names a compiler's attributes or macros.

#ifndef TFCKPT_EXPORT_H_
#define TFCKPT_EXPORT_H_

#include <cstddef>  // With libstdc++, it defines _GLIBCXX_USE_CXX11_ABI.

// A program whose std::string is laid out unlike the library's may link, and would then crash.
// The build writes this header, so a bare checkout has none.
#if defined(_GLIBCXX_USE_CXX11_ABI) && __has_include("tfckpt/internal/library_abi.h")
#include "tfckpt/internal/library_abi.h"
#if TFCKPT_LIBRARY_CXX11_ABI
static_assert(_GLIBCXX_USE_CXX11_ABI != 0,
              "This file has _GLIBCXX_USE_CXX11_ABI=0, but tfckpt was built with 1. Drop the flag "
              "(PyTorch's wheels need it only up to 2.6), or build Abseil and tfckpt with "
              "-DCMAKE_CXX_FLAGS=-D_GLIBCXX_USE_CXX11_ABI=0.");
#else
static_assert(_GLIBCXX_USE_CXX11_ABI == 0,
              "This file has _GLIBCXX_USE_CXX11_ABI=1, but tfckpt was built with 0. Compile with "
              "-D_GLIBCXX_USE_CXX11_ABI=0, or build Abseil and tfckpt without that flag.");
#endif
#endif

// Marks what a shared build exports. Every other symbol is hidden.
#define TFCKPT_API [[gnu::visibility("default")]]

// Marks the definition of a private class nested in an exported one, which would otherwise be
// exported with it.
#define TFCKPT_HIDDEN [[gnu::visibility("hidden")]]

#endif  // TFCKPT_EXPORT_H_
