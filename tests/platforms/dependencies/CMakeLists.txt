# Builds tfckpt's dependencies as static libraries, for dependencies.py. SOURCES has a folder for
# each. Build the target `needed`, and then install.

cmake_minimum_required(VERSION 3.22)
project(dependencies LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)  # An option() yields to a variable.
set(CMAKE_INSTALL_LIBDIR lib)
set(BUILD_SHARED_LIBS OFF)

# Debian's copy of zlib lacks files that zlib's own build wants.
file(GLOB zlib_sources ${SOURCES}/zlib/*.c)
add_library(z ${zlib_sources})
target_compile_definitions(z PRIVATE HAVE_UNISTD_H)
install(TARGETS z)
install(FILES ${SOURCES}/zlib/zlib.h ${SOURCES}/zlib/zconf.h TYPE INCLUDE)

# On Windows its header assumes a DLL unless it is told otherwise.
add_library(utf8proc ${SOURCES}/utf8proc/utf8proc.c)
target_compile_definitions(utf8proc PRIVATE UTF8PROC_STATIC)
file(READ ${SOURCES}/utf8proc/utf8proc.h header)
file(WRITE ${PROJECT_BINARY_DIR}/utf8proc.h "#ifndef UTF8PROC_STATIC\n#define UTF8PROC_STATIC\n#endif\n${header}")
install(TARGETS utf8proc)
install(FILES ${PROJECT_BINARY_DIR}/utf8proc.h TYPE INCLUDE)

set(ZLIB_INCLUDE_DIR ${SOURCES}/zlib)
set(ZLIB_LIBRARY ${PROJECT_BINARY_DIR}/libz.a)
foreach(option BUILD_DOC BUILD_EXAMPLES BUILD_REGRESS BUILD_TOOLS ENABLE_BZIP2 ENABLE_COMMONCRYPTO
        ENABLE_GNUTLS ENABLE_LZMA ENABLE_MBEDTLS ENABLE_OPENSSL ENABLE_WINDOWS_CRYPTO ENABLE_ZSTD
        SNAPPY_BUILD_BENCHMARKS SNAPPY_BUILD_TESTS
        HAVE_ATTRIBUTE_ALWAYS_INLINE)  # Snappy 1.1.9 uses it in a way that g++ refuses.
  set(${option} OFF)
endforeach()
foreach(name googletest libzip pugixml snappy)
  add_subdirectory(${SOURCES}/${name} ${name})
endforeach()

# Half of Abseil is not needed, but its install rules want all of it. So it is used from here.
set(ABSL_ENABLE_INSTALL ON)
set(ABSL_PROPAGATE_CXX_STD ON)
add_subdirectory(${SOURCES}/abseil abseil EXCLUDE_FROM_ALL)
export(EXPORT abslTargets NAMESPACE absl:: FILE abslConfig.cmake)
install(FILES ${PROJECT_BINARY_DIR}/abslConfig.cmake DESTINATION lib/cmake/absl)

add_custom_target(needed)
add_dependencies(needed z utf8proc zip snappy pugixml-static gtest_main gmock_main
  absl::cord absl::hash absl::raw_hash_set absl::statusor absl::time)

# These are all headers, so this machine's own copies serve any target.
install(DIRECTORY /usr/include/CLI /usr/include/nlohmann TYPE INCLUDE)
install(FILES /usr/include/xxhash.h TYPE INCLUDE)
file(GLOB packages /usr/share/cmake/nlohmann_json /usr/share/cmake/CLI11 /usr/lib/cmake/CLI11)
install(DIRECTORY ${packages} DESTINATION share/cmake)
