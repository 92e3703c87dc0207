#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "store/codec/bytes.hpp"

// These two take the same calls, so that one function can list a record's fields for both directions.
namespace penstock::store::codec {

struct FieldWriter {
  template <class... Values>
  void values(const Values&... value) {
    append(bytes, value...);
  }
  void text(std::string_view text) {
    values(static_cast<std::uint32_t>(text.size()));
    bytes += text;
  }

  std::string& bytes;
};

struct FieldReader {
  template <class... Values>
  void values(Values&... value) {
    ((value = reader.read<Values>()), ...);
  }
  /// A `std::string_view` points into the bytes.
  template <class Text>
  void text(Text& text) {
    text = reader.take(reader.read<std::uint32_t>());
  }

  Reader reader;
};

}  // namespace penstock::store::codec
