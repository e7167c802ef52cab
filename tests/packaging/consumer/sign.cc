// Prints a token signed with the key in its argument, as tfckpt::cloud signs a service account's.

#include <iostream>

#include "cloud/credentials/jwt.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const absl::StatusOr<std::string> token = tfckpt::cloud::sign_jwt("{}", argv[1], "");
  std::cout << token.value_or(token.status().ToString()) << '\n';
  return token.ok() ? 0 : 1;
}
