# tfckpt_example(<name> SOURCES <file>... [LIBRARIES <target>...])
#
# Builds bin/example_<name>.
function(tfckpt_example name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(example_${name} ${arg_SOURCES})
  tfckpt_own_code(example_${name})
  target_link_libraries(example_${name} PRIVATE tfckpt::tfckpt ${arg_LIBRARIES})
endfunction()
