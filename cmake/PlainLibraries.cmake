# Defines targets for the libraries that have no CMake package to rely on. The build and the
# installed package both include this file, and each says what to do if a target is missing.

function(tfckpt_find_plain_library package target header library)
  if(TARGET ${target} OR CMAKE_DISABLE_FIND_PACKAGE_${package})
    return()
  endif()
  find_path(${package}_INCLUDE_DIR ${header} HINTS ${${package}_ROOT} PATH_SUFFIXES include)
  # MSVC's static utf8proc has the second name.
  find_library(${package}_LIBRARY NAMES ${library} ${library}_static
               HINTS ${${package}_ROOT} PATH_SUFFIXES lib)
  mark_as_advanced(${package}_INCLUDE_DIR ${package}_LIBRARY)
  if(${package}_INCLUDE_DIR AND ${package}_LIBRARY)
    add_library(${target} UNKNOWN IMPORTED)
    set_target_properties(${target} PROPERTIES
      IMPORTED_LOCATION ${${package}_LIBRARY}
      INTERFACE_INCLUDE_DIRECTORIES ${${package}_INCLUDE_DIR})
  endif()
endfunction()

# Its own package is newer than Debian 12's release.
tfckpt_find_plain_library(utf8proc utf8proc::utf8proc utf8proc.h utf8proc)
# On Debian its own package fails unless its command-line tools are installed too.
tfckpt_find_plain_library(libzip libzip::zip zip.h zip)
