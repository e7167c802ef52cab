# What the targets of this project share. Everything is set target by target, so
# that a parent project's flags stay as they are.

include(${CMAKE_CURRENT_LIST_DIR}/Windows.cmake)

# Applies the project's language level and warnings to one target.
function(tfckpt_own_code target)
  target_compile_features(${target} PUBLIC cxx_std_17)
  if(WIN32)
    tfckpt_own_code_on_windows(${target})
  endif()
  if(TFCKPT_STRICT AND MSVC)
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:C,CXX>:/W3 /WX>)
  elseif(TFCKPT_STRICT)
    target_compile_options(${target} PRIVATE
      $<$<COMPILE_LANGUAGE:C,CXX>:-Wall -Wextra -Wconversion -Werror>
      $<$<COMPILE_LANG_AND_ID:CXX,Clang,AppleClang>:-Wthread-safety>)
  endif()
endfunction()

# For code whose speed does not matter: compiles it at -O<level> even in a Release build.
function(tfckpt_compile_quickly target level)
  if(MSVC)
    return()
  endif()
  target_compile_options(${target} PRIVATE
    $<$<AND:$<COMPILE_LANGUAGE:CXX>,$<CONFIG:Release>>:-O${level}>)
endfunction()

# tfckpt_public_library(<target> [EXPORTS <version script>])
#
# Sets up a library that users link. Static or shared, it exports only what is marked
# TFCKPT_API, and can go into somebody's shared library.
function(tfckpt_public_library target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" EXPORTS "")
  tfckpt_own_code(${target})
  target_include_directories(${target} PRIVATE ${tfckpt_SOURCE_DIR}/src)
  set_target_properties(${target} PROPERTIES
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    POSITION_INDEPENDENT_CODE ON
    VERSION ${tfckpt_VERSION}
    SOVERSION ${tfckpt_VERSION_MAJOR}.${tfckpt_VERSION_MINOR})
  get_target_property(type ${target} TYPE)
  if(type STREQUAL SHARED_LIBRARY AND NOT APPLE AND NOT WIN32)
    set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map)
    if(arg_EXPORTS)
      set(exports ${arg_EXPORTS})
    endif()
    target_link_options(${target} PRIVATE "LINKER:--version-script=${exports}")
    set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${exports})
  endif()
endfunction()

# Adds the calling folder's sources to the library. A unity build compiles each
# folder as one file, so file-local names must be unique within a folder.
function(tfckpt_sources)
  list(TRANSFORM ARGN PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ OUTPUT_VARIABLE sources)
  get_filename_component(folder ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  if(sources)
    target_sources(tfckpt PRIVATE ${sources})
    set_source_files_properties(${sources} TARGET_DIRECTORY tfckpt PROPERTIES UNITY_GROUP ${folder})
  endif()
endfunction()

# tfckpt_component(<name> SOURCES <file>... [LIBRARIES <target>...])
#
# Builds and installs the optional library tfckpt::<name>, as the target tfckpt_<name>.
# It is installed in an export set of its own, which tfckpt-config.cmake loads only
# where its toolkit is found.
function(tfckpt_component name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_library(tfckpt_${name} ${arg_SOURCES})
  add_library(tfckpt::${name} ALIAS tfckpt_${name})
  tfckpt_public_library(tfckpt_${name})
  set_target_properties(tfckpt_${name} PROPERTIES
    EXPORT_NAME ${name} DEFINE_SYMBOL TFCKPT_BUILDING_COMPONENT)
  target_link_libraries(tfckpt_${name} PUBLIC tfckpt::tfckpt ${arg_LIBRARIES})
  tfckpt_install_library(tfckpt_${name} tfckpt-${name}-targets)
endfunction()
