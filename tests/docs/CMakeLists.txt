# The target check_docs compiles the code of each page. extract.py has the rules.

find_package(Python3 QUIET COMPONENTS Interpreter)
if(NOT Python3_FOUND)
  return()
endif()

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
file(GLOB_RECURSE quotable ${PROJECT_SOURCE_DIR}/examples/*)

add_library(check_docs OBJECT EXCLUDE_FROM_ALL)
set_target_properties(check_docs PROPERTIES UNITY_BUILD OFF OPTIMIZE_DEPENDENCIES ON)
target_compile_options(check_docs PRIVATE -O0)
target_link_libraries(check_docs PRIVATE tfckpt::tfckpt ${TFCKPT_ADAPTER_LIBRARIES})

foreach(page IN LISTS pages)
  get_filename_component(name ${page} NAME)
  add_custom_command(
    OUTPUT ${name}.cc
    COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/extract.py ${page} ${name}.cc
            --absent ${TFCKPT_ABSENT_ADAPTERS}
    DEPENDS ${page} extract.py ${quotable}
    VERBATIM)
  target_sources(check_docs PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.cc)
endforeach()
