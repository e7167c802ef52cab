if(NOT TFCKPT_HAVE_CLOUD)
  return()
endif()

add_subdirectory(credentials)

# FakeCloud, for any suite that runs the library against a bucket.
add_library(tfckpt_fake_cloud STATIC fake_bucket.cc fake_cloud.cc)
tfckpt_own_code(tfckpt_fake_cloud)
tfckpt_compile_quickly(tfckpt_fake_cloud 0)
target_link_libraries(tfckpt_fake_cloud
  PUBLIC tfckpt::cloud tfckpt_test_support
  PRIVATE absl::time pugixml::pugixml)

tfckpt_test(cloud EXTRA
  SOURCES config_test.cc contract_test.cc failures_test.cc http_test.cc network_test.cc
          signer_test.cc
  LIBRARIES tfckpt_fake_cloud absl::cleanup ZLIB::ZLIB
  LABELS core threads)
set_tests_properties(cloud PROPERTIES ENVIRONMENT "GTEST_FILTER=-NetworkTest.*")

# The rest of that program's tests need servers, which these scripts start and stop.
find_program(TFCKPT_PYTHON3 python3)
if(NOT TFCKPT_PYTHON3)
  message(STATUS "tfckpt: leaving out the tests against real servers, which need python3")
  return()
endif()
add_test(NAME cloud_network
         COMMAND ${TFCKPT_PYTHON3} ${CMAKE_CURRENT_SOURCE_DIR}/loopback.py
                 $<TARGET_FILE:cloud_test> --gtest_brief=1 --gtest_filter=NetworkTest.*)
set_tests_properties(cloud_network PROPERTIES LABELS "core;threads")
foreach(server minio seaweedfs)
  add_test(NAME cloud_${server}
           COMMAND ${TFCKPT_PYTHON3} ${PROJECT_SOURCE_DIR}/scripts/bucket_server.py ${server}
                   $<TARGET_FILE:cloud_test> --gtest_brief=1 --gtest_filter=*ContractTest.*)
  set_tests_properties(cloud_${server} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()
# It takes longest, so it starts first.
set_tests_properties(cloud_seaweedfs PROPERTIES COST 100)
add_test(NAME cloud_sts
         COMMAND ${TFCKPT_PYTHON3} ${PROJECT_SOURCE_DIR}/scripts/bucket_server.py minio
                 $<TARGET_FILE:cloud_credentials_test> --gtest_brief=1 --gtest_filter=RealStsTest.*)
set_tests_properties(cloud_sts PROPERTIES SKIP_RETURN_CODE 77)

if(TARGET example_fashion_mnist AND EXISTS /usr/share/datasets/fashion-mnist)
  add_test(NAME cloud_demo
           COMMAND ${PROJECT_SOURCE_DIR}/scripts/demo --mirror --steps 3000
                   --build ${PROJECT_BINARY_DIR})
  set_tests_properties(cloud_demo PROPERTIES SKIP_RETURN_CODE 77)
endif()
