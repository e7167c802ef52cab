tfckpt_test(cloud_credentials EXTRA
  SOURCES aws_test.cc cache_test.cc google_test.cc profile_test.cc sts_test.cc
  LIBRARIES tfckpt::cloud OpenSSL::Crypto
  LABELS core threads
)
if(NOT WIN32)
  target_sources(cloud_credentials_test PRIVATE command_test.cc)  # In the words of sh.
endif()
set_tests_properties(cloud_credentials PROPERTIES ENVIRONMENT "GTEST_FILTER=-RealStsTest.*")
