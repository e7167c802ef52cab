#include "cloud/credentials/jwt.h"

#include <openssl/bio.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <openssl/rsa.h>

#include <cstddef>
#include <memory>

#include "absl/status/status.h"
#include "absl/strings/escaping.h"
#include "base/text.h"
#include "nlohmann/json.hpp"

namespace tfckpt::cloud {
namespace {

// Empty if the key is of no use. It calls only what BoringSSL has too: TensorFlow's library exports
// that under the same names, and a key that one of the two made means nothing to the other.
std::string rsa_signature(const std::string& pem, const std::string& text) {
  // The size is an int in one and wider in the other, so -1 would not mean "up to the NUL".
  const std::unique_ptr<BIO, int (*)(BIO*)> input(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  // Without this, OpenSSL would ask the terminal for an encrypted key's password.
  pem_password_cb* const no_password = [](char*, int, int, void*) { return -1; };
  const std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)> key(
      input ? PEM_read_bio_PrivateKey(input.get(), nullptr, no_password, nullptr) : nullptr,
      EVP_PKEY_free);
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> digest(EVP_MD_CTX_new(),
                                                                  EVP_MD_CTX_free);
  EVP_PKEY_CTX* signer = nullptr;
  size_t size = 0;
  const auto sign = [&](unsigned char* out) {
    return EVP_DigestSign(digest.get(), out, &size, internal::bytes_of(text).data(), text.size());
  };
  // Only an RSA key takes this padding. Signing to nowhere gives the size.
  if (!key || !digest ||
      EVP_DigestSignInit(digest.get(), &signer, EVP_sha256(), nullptr, key.get()) != 1 ||
      EVP_PKEY_CTX_set_rsa_padding(signer, RSA_PKCS1_PADDING) <= 0 || sign(nullptr) != 1) {
    return "";
  }
  std::string signature(size, '\0');
  if (sign(internal::mutable_bytes_of(signature).data()) != 1) return "";
  signature.resize(size);
  return signature;
}

}  // namespace

absl::StatusOr<std::string> sign_jwt(std::string_view claims, const std::string& private_key,
                                     const std::string& key_id) {
  nlohmann::json header = {{"alg", "RS256"}, {"typ", "JWT"}};
  if (!key_id.empty()) header["kid"] = key_id;
  const std::string text = internal::cat(absl::WebSafeBase64Escape(header.dump()), ".",
                                         absl::WebSafeBase64Escape(internal::to_absl(claims)));
  const std::string signature = rsa_signature(private_key, text);
  if (signature.empty()) {
    // What is left in the thread's queue would be blamed on its next TLS connection.
    ERR_clear_error();
    return absl::InvalidArgumentError("private_key is not an RSA key in PEM without a password");
  }
  return internal::cat(text, ".", absl::WebSafeBase64Escape(signature));
}

}  // namespace tfckpt::cloud
