# The target check_headers compiles each public header alone, twice over, to try its guard.

set(public ${PROJECT_SOURCE_DIR}/include)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${public} ${public}/*.h)
# Nobody includes these but torch.h, and each would take half a minute.
list(FILTER headers EXCLUDE REGEX "/internal/torch_")

add_library(check_headers OBJECT EXCLUDE_FROM_ALL)
tfckpt_own_code(check_headers)
set_target_properties(check_headers PROPERTIES UNITY_BUILD OFF OPTIMIZE_DEPENDENCIES ON)
target_compile_options(check_headers PRIVATE -O0)
target_link_libraries(check_headers PRIVATE tfckpt::tfckpt ${TFCKPT_ADAPTER_LIBRARIES})

foreach(header IN LISTS headers)
  get_filename_component(name ${header} NAME_WE)
  string(REGEX REPLACE "_.*" "" name ${name})  # internal/cuda_driver.h belongs to cuda.h.
  if(name IN_LIST TFCKPT_ABSENT_ADAPTERS)
    continue()
  endif()
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${header}.cc)
  file(CONFIGURE OUTPUT ${source} CONTENT "#include <${header}>\n#include <${header}>\n")
  target_sources(check_headers PRIVATE ${source})
endforeach()
