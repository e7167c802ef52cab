target_sources(tfckpt_cloud PRIVATE
  aws.cc
  aws_keys.cc
  aws_machine.cc
  aws_profile_keys.cc
  aws_sts.cc
  cache.cc
  google.cc
  google_tokens.cc
  ini.cc
  issuer.cc
  jwt.cc
  profile.cc
  settings.cc
  # Only this library starts processes, so the core does without.
  ../../os/${system}/command.cc
)
