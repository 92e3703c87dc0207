#include "io/http/request_ids.hpp"

#include <openssl/rand.h>

#include <stdexcept>

#include "base/text/byte_set.hpp"
#include "base/text/hex.hpp"

namespace penstock::http {

void RequestIds::refill() {
  std::array<unsigned char, sizeof text_ / 2> random{};
  if (RAND_bytes(random.data(), random.size()) != 1) throw std::runtime_error("there are no random bytes");
  text_ = text::hex_digits<sizeof random>(random);
  used_ = 0;
}

bool is_usable_id(std::string_view id) {
  static constexpr text::ByteSet usable{[](unsigned char c) {
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '-' ||
           c == '_' || c == '.' || c == '=';
  }};
  return !id.empty() && id.size() <= 128 && usable.has_all(id);
}

}  // namespace penstock::http
