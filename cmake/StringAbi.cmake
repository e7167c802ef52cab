# libstdc++ has two layouts of std::string, chosen by _GLIBCXX_USE_CXX11_ABI. Code that mixes them
# may link and then crash. This records the library's choice in a header, against which
# tfckpt/export.h checks everything that includes it.

include(CheckCXXSourceCompiles)
include(CMakePushCheckState)

function(tfckpt_record_string_abi header)
  # A check sees CMAKE_CXX_FLAGS by itself, but none of these.
  get_directory_property(definitions COMPILE_DEFINITIONS)
  get_directory_property(options COMPILE_OPTIONS)
  string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
  string(REGEX MATCHALL "_GLIBCXX_USE_CXX11_ABI=[01]" choices
         "${definitions} ${CMAKE_CXX_FLAGS_${type}} ${options}")
  list(TRANSFORM choices PREPEND -D)
  cmake_push_check_state(RESET)
  set(CMAKE_REQUIRED_DEFINITIONS ${choices})
  set(CMAKE_REQUIRED_QUIET ON)

  # The flags may have changed since the last time.
  unset(TFCKPT_OLD_STRINGS CACHE)
  unset(TFCKPT_ABSEIL_HAS_OLD_STRINGS CACHE)
  check_cxx_source_compiles("
    #include <cstddef>
    int main() { static_assert(_GLIBCXX_USE_CXX11_ABI == 0, \"\"); }" TFCKPT_OLD_STRINGS)

  # An Abseil that the parent project builds gets the same flags.
  get_target_property(abseil_is_prebuilt absl::strings IMPORTED)
  if(TFCKPT_OLD_STRINGS AND abseil_is_prebuilt)
    set(CMAKE_CXX_STANDARD 17)
    set(CMAKE_REQUIRED_LIBRARIES absl::strings)
    check_cxx_source_compiles("
      #include <absl/strings/escaping.h>
      int main() { return absl::CEscape(\"\").size(); }" TFCKPT_ABSEIL_HAS_OLD_STRINGS)
    if(NOT TFCKPT_ABSEIL_HAS_OLD_STRINGS)
      message(FATAL_ERROR
        "tfckpt is being built with _GLIBCXX_USE_CXX11_ABI=0, but the Abseil in ${absl_DIR} was "
        "not. Build Abseil with -DCMAKE_CXX_FLAGS=-D_GLIBCXX_USE_CXX11_ABI=0 and name its prefix "
        "in CMAKE_PREFIX_PATH, or drop the flag. PyTorch's wheels need it only up to 2.6.")
    endif()
  endif()
  cmake_pop_check_state()

  set(abi 1)
  if(TFCKPT_OLD_STRINGS)
    set(abi 0)
  endif()
  file(CONFIGURE OUTPUT ${header} CONTENT
    "// Written by tfckpt's build, for tfckpt/export.h.\n#define TFCKPT_LIBRARY_CXX11_ABI ${abi}\n")
endfunction()
