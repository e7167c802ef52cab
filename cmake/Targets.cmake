# What every target of this project shares.

# Applies the project's language level and warnings to one target, privately.
function(tfckpt_own_code target)
  target_compile_features(${target} PUBLIC cxx_std_17)
  if(TFCKPT_STRICT)
    target_compile_options(${target} PRIVATE
      $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wconversion -Werror>)
  endif()
endfunction()

# Adds the calling folder's sources to the library. A unity build compiles each
# folder as one file, so file-local names must be unique within a folder.
function(tfckpt_room)
  list(TRANSFORM ARGN PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ OUTPUT_VARIABLE sources)
  get_filename_component(room ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  if(sources)
    target_sources(tfckpt PRIVATE ${sources})
    set_source_files_properties(${sources} TARGET_DIRECTORY tfckpt PROPERTIES UNITY_GROUP ${room})
  endif()
endfunction()
