tfckpt_test(cloud_credentials
  SOURCES aws_test.cc cache_test.cc command_test.cc google_test.cc profile_test.cc
          sts_test.cc
  LIBRARIES tfckpt::cloud OpenSSL::Crypto
  LABELS core threads
)
set_tests_properties(cloud_credentials PROPERTIES ENVIRONMENT "GTEST_FILTER=-RealStsTest.*")
