#include "server/gateway/id_secrets.hpp"

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

#include <algorithm>
#include <span>
#include <stdexcept>
#include <utility>

#include "limits/ledger/record_mirror.hpp"
#include "policy/identity/base64.hpp"
#include "policy/rules/credentials.hpp"

namespace penstock::gateway {
namespace {

using identity::unsigned_data;

constexpr const char* id_secret_kind = "id_secret";
constexpr std::size_t id_secret_size = 32;
constexpr int siv_tag_size = 16;

std::string new_id_secret() {
  std::string secret(id_secret_size, '\0');
  if (RAND_bytes(unsigned_data(secret), id_secret_size) != 1)
    throw std::runtime_error{"there are no random bytes"};
  return secret;
}

std::string record_name_of(std::string_view secret) {
  return policy::to_hex(policy::digest_of(secret)).substr(0, 16);
}

/// AES-SIV (RFC 5297), which needs no nonce. Encrypting fills `tag`, and decrypting checks it.
std::optional<std::string> run_siv(bool encrypts, std::string_view secret, std::string_view owner,
                                   std::string_view input, std::string& tag) {
  const std::unique_ptr<EVP_CIPHER, decltype(&EVP_CIPHER_free)> cipher{
      EVP_CIPHER_fetch(nullptr, "AES-128-SIV", nullptr), EVP_CIPHER_free};
  const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> owned{EVP_CIPHER_CTX_new(),
                                                                              EVP_CIPHER_CTX_free};
  EVP_CIPHER_CTX* const state = owned.get();
  std::string output(input.size(), '\0');
  int size = 0;
  const auto update = [&](unsigned char* to, std::string_view from) {
    return EVP_CipherUpdate(state, to, &size, unsigned_data(from), static_cast<int>(from.size())) == 1;
  };
  const bool succeeded =
      cipher && owned &&
      EVP_CipherInit_ex2(state, cipher.get(), unsigned_data(secret), nullptr, encrypts ? 1 : 0, nullptr) ==
          1 &&
      (encrypts || EVP_CIPHER_CTX_ctrl(state, EVP_CTRL_AEAD_SET_TAG, siv_tag_size, tag.data()) == 1) &&
      update(nullptr, owner) && update(unsigned_data(output), input) &&
      EVP_CipherFinal_ex(state, unsigned_data(output) + output.size(), &size) == 1 &&
      (!encrypts || EVP_CIPHER_CTX_ctrl(state, EVP_CTRL_AEAD_GET_TAG, siv_tag_size, tag.data()) == 1);
  if (succeeded) return output;
  ERR_clear_error();
  return std::nullopt;
}

}  // namespace

IdSecrets::IdSecrets() : own_(new_id_secret()) {}

void IdSecrets::follow(ledger::RecordMirror& records) {
  records.follow(id_secret_kind, [this](std::span<const ledger::Record* const> changed) {
    auto secrets = std::make_shared<Secrets>(*stored());
    for (const ledger::Record* record : changed) {
      std::erase_if(*secrets,
                    [&](const std::string& secret) { return record_name_of(secret) == record->name; });
      const auto secret = identity::decode_base64url(record->value.value_or(""));
      if (secret && secret->size() == id_secret_size) secrets->push_back(*secret);
      // It is gone if an operator has emptied the store on purpose.
      if (record->name == record_name_of(own_)) own_is_written_ = record->value.has_value();
    }
    std::ranges::sort(*secrets);
    const std::lock_guard lock{mutex_};
    stored_ = std::move(secrets);
  });
}

void IdSecrets::store_own(ledger::RecordMirror& records, const policy::Policy& policy) {
  if (own_is_written_ || !records.loaded()) return;
  const auto seals_ids = [](const policy::Upstream& upstream) {
    return upstream.is_provider() && upstream.isolates_tenants;
  };
  if (!own_is_used_ && !(stored()->empty() && std::ranges::any_of(policy.upstreams, seals_ids))) return;
  own_is_written_ = true;
  records.change({{id_secret_kind, record_name_of(own_), identity::encode_base64url(own_)}},
                 ledger::Durability::stored,
                 [this](const auto& result) { own_is_written_ = result.value.stored; });
}

std::shared_ptr<const IdSecrets::Secrets> IdSecrets::stored() const {
  const std::lock_guard lock{mutex_};
  return stored_;
}

std::string IdSecrets::encrypt(std::string_view id, std::string_view owner) {
  const auto secrets = stored();
  if (secrets->empty()) own_is_used_ = true;
  std::string tag(siv_tag_size, '\0');
  const auto encrypted = run_siv(true, secrets->empty() ? own_ : secrets->front(), owner, id, tag);
  if (!encrypted) throw std::runtime_error{"OpenSSL cannot encrypt with AES-SIV"};
  return tag + *encrypted;
}

std::optional<std::string> IdSecrets::decrypt(std::string_view bytes, std::string_view owner) const {
  if (std::ssize(bytes) <= siv_tag_size) return std::nullopt;
  std::string tag{bytes.substr(0, siv_tag_size)};
  bytes.remove_prefix(siv_tag_size);
  const auto secrets = stored();
  for (const std::string& secret : *secrets) {
    if (auto id = run_siv(false, secret, owner, bytes, tag)) return id;
  }
  return run_siv(false, own_, owner, bytes, tag);
}

}  // namespace penstock::gateway
