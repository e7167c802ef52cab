tfckpt_component(cloud SOURCES
  address.cc
  bucket.cc
  bucket_listings.cc
  bucket_uploads.cc
  client.cc
  cloud.cc
  config.cc
  curl_transport.cc
  dialect.cc
  download.cc
  http.cc
  refusal.cc
  signer.cc
  system.cc
  xml.cc
)
set_target_properties(tfckpt_cloud PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
if(WIN32)
  set(system windows)
  set(system_helpers environment.cc process.cc win32.cc)
else()
  set(system posix)
  set(system_helpers cgroup.cc environment.cc process.cc)
endif()
list(TRANSFORM system_helpers PREPEND ../os/${system}/)
add_subdirectory(credentials)
target_link_libraries(tfckpt_cloud PRIVATE
  CURL::libcurl OpenSSL::Crypto pugixml::pugixml absl::time absl::cleanup absl::function_ref
  Threads::Threads $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

if(BUILD_SHARED_LIBS)
  # A shared tfckpt hides its helpers, so this library has a copy of those that it calls. They
  # share no state with the core. scripts/checks/includes.py lists their headers.
  add_library(tfckpt_cloud_helpers STATIC
    ../base/parallel.cc
    ../base/statuses.cc
    ../base/text.cc
    ../base/text_file.cc
    ../base/utf8.cc
    ${system_helpers}
  )
  tfckpt_own_code(tfckpt_cloud_helpers)
  set_target_properties(tfckpt_cloud_helpers PROPERTIES
    CXX_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)
  target_include_directories(tfckpt_cloud_helpers PRIVATE ..)
  target_link_libraries(tfckpt_cloud_helpers PRIVATE tfckpt Iconv::Iconv utf8proc::utf8proc)
  target_link_libraries(tfckpt_cloud PRIVATE $<BUILD_INTERFACE:tfckpt_cloud_helpers>)
endif()

# A program need not call this library to use it, and linkers drop what is not called. So whatever
# links it also gets a flag that keeps it. Only a DLL must export the symbol that the flag names;
# elsewhere tfckpt::c would then export it too.
target_compile_definitions(tfckpt_cloud PRIVATE
  TFCKPT_SCHEMES_API=$<$<PLATFORM_ID:Windows>:TFCKPT_COMPONENT_API>)
if(NOT BUILD_SHARED_LIBS OR WIN32)
  set(symbol tfckpt_cloud_schemes)
  if(APPLE)
    string(PREPEND symbol _)
  elseif(BUILD_SHARED_LIBS)
    string(PREPEND symbol __imp_)
  endif()
  if(MSVC)
    set(keep "-INCLUDE:${symbol}")
  else()
    set(keep "-Wl,-u,${symbol}")
  endif()
  target_link_libraries(tfckpt_cloud INTERFACE ${keep})
  set(libraries "${keep} -ltfckpt_cloud")
elseif(APPLE)
  set(libraries -ltfckpt_cloud)
else()
  set(keep "-Wl,--push-state,--no-as-needed,LIBRARY,--pop-state")
  string(REPLACE LIBRARY "$<TARGET_LINKER_FILE:tfckpt::cloud>" by_path ${keep})
  target_link_libraries(tfckpt_cloud INTERFACE ${by_path})
  string(REPLACE LIBRARY -ltfckpt_cloud libraries ${keep})
endif()

# For the command. In a shared build it has a copy of the core of its own, and the schemes must be
# registered with that one.
add_library(tfckpt_cloud_internal INTERFACE)
if(BUILD_SHARED_LIBS)
  get_target_property(links tfckpt_cloud LINK_LIBRARIES)
  list(FILTER links EXCLUDE REGEX "tfckpt")
  target_link_libraries(tfckpt_cloud_internal INTERFACE $<TARGET_OBJECTS:tfckpt_cloud> ${links})
  add_dependencies(tfckpt_cloud_internal tfckpt_cloud)
else()
  target_link_libraries(tfckpt_cloud_internal INTERFACE tfckpt_cloud)
endif()

if(TFCKPT_INSTALL)
  set(requires tfckpt)
  if(NOT BUILD_SHARED_LIBS)
    string(APPEND requires " absl_time libcrypto libcurl pugixml")
  endif()
  configure_file(${PROJECT_SOURCE_DIR}/cmake/tfckpt-cloud.pc.in tfckpt-cloud.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tfckpt-cloud.pc
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()
