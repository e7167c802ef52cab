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

#ifdef _LIBCPP_VERSION
#define TFCKPT_INTERNAL_LIBCXX 1
#else
#define TFCKPT_INTERNAL_LIBCXX 0
#endif

// TFCKPT_API marks what a shared build of the core exports, and TFCKPT_COMPONENT_API what one of
// the optional libraries does. Every other symbol is hidden. TFCKPT_HIDDEN marks the definition of
// a private class nested in an exported one, which would otherwise be exported with it.
#ifndef _WIN32
#define TFCKPT_API [[gnu::visibility("default")]]
#define TFCKPT_COMPONENT_API TFCKPT_API
#define TFCKPT_HIDDEN [[gnu::visibility("hidden")]]
#else
// The marks count only while their own DLL is built. Calling a function needs no dllimport, and no
// variable is in the API, so a program is compiled alike for a static and a shared library.
#ifdef __GNUC__
#define TFCKPT_INTERNAL_EXPORT [[gnu::dllexport]]
#else
#define TFCKPT_INTERNAL_EXPORT __declspec(dllexport)
#endif
#ifdef TFCKPT_BUILDING_CORE
#define TFCKPT_API TFCKPT_INTERNAL_EXPORT
#else
#define TFCKPT_API
#endif
#ifdef TFCKPT_BUILDING_COMPONENT
#define TFCKPT_COMPONENT_API TFCKPT_INTERNAL_EXPORT
#else
#define TFCKPT_COMPONENT_API
#endif
#define TFCKPT_HIDDEN
#endif

#endif  // TFCKPT_EXPORT_H_
