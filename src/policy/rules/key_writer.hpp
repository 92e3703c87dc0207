#pragma once

#include <string_view>

#include "base/ip/address.hpp"
#include "base/text/builder.hpp"

namespace penstock::policy {

/// Writes the keys of one request's charges. A key is parts joined by commas, and a part is its kind, a
/// colon and its escaped value, so two different callers never get the same key.
class KeyWriter {
 public:
  /// Where a key lies in the text, which may move while more keys are added.
  struct Range {
    std::size_t start = 0;
    std::size_t size = 0;
  };

  void clear();
  /// Writes the network of `bits` bits that holds the address. A whole IPv4 address has no length after it.
  void add_address(const ip::Address& address, int bits);
  /// A secret is written as its digest, and a long value as its start and its digest.
  void add_value(std::string_view kind, std::string_view value, bool secret);
  void add_verbatim(std::string_view key) { text_.add(key); }
  /// Ends the key whose parts were added since the last call.
  Range finish();

  std::string_view view(Range range) const { return text_.view().substr(range.start, range.size); }

 private:
  void begin_part(std::string_view kind);
  void add_escaped(std::string_view value);
  void add_digest(std::string_view value);

  text::Builder text_;
  std::size_t start_ = 0;
};

}  // namespace penstock::policy
