# `cpack` in a build folder makes a tarball, and a .deb where dpkg is installed.

set(CPACK_GENERATOR TGZ)
find_program(TFCKPT_DPKG dpkg)
mark_as_advanced(TFCKPT_DPKG)
if(TFCKPT_DPKG)
  list(APPEND CPACK_GENERATOR DEB)
endif()

set(CPACK_PACKAGE_VENDOR tfckpt)
set(CPACK_PACKAGE_CONTACT tfckpt CACHE STRING "The maintainer that a package names")
set(CPACK_PACKAGE_DESCRIPTION
  "Writes and reads TensorFlow's checkpoint files from C++, without linking TensorFlow.")
set(CPACK_PACKAGE_FILE_NAME
  tfckpt-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "/\\.git(/|$)" "^${PROJECT_SOURCE_DIR}/(build[^/]*|runs)/")
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
# These bring the run-time libraries with them.
set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "libabsl-dev, libsnappy-dev, libutf8proc-dev, libzip-dev, zlib1g-dev")
if(TFCKPT_HAVE_CLOUD)
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libcurl4-openssl-dev, libpugixml-dev, libssl-dev")
endif()
if(BUILD_SHARED_LIBS)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)  # Also runs ldconfig on installation.
endif()

include(CPack)
