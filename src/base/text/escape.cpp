#include "base/text/escape.hpp"

#include <fmt/format.h>
#include <simdjson.h>

#include <boost/json/serialize.hpp>

#include "base/text/control.hpp"

namespace penstock::text {

bool is_utf8(std::string_view bytes) {
  return simdjson::validate_utf8(bytes);
}

std::string json_string(std::string_view bytes) {
  if (is_utf8(bytes)) return boost::json::serialize(boost::json::string_view{bytes});
  return json_string(printable(bytes));
}

std::string printable(std::string_view bytes) {
  const bool is_text = is_utf8(bytes);
  std::string result;
  for (const char c : bytes) {
    const auto byte = static_cast<unsigned char>(c);
    if (is_control(byte) || (byte > 0x7f && !is_text)) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      result += c;
    }
  }
  return result;
}

}  // namespace penstock::text
