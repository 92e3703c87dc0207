#include "policy/rules/usage_tags.hpp"

#include <algorithm>

#include "base/text/escape.hpp"
#include "policy/rules/credentials.hpp"
#include "policy/rules/request_facts.hpp"

namespace penstock::policy {
namespace {

constexpr std::size_t longest_tag_value = 256;
constexpr std::size_t digest_digits_in_tag = 16;

std::string short_digest(std::string_view value) {
  return "sha256:" + to_hex(digest_of(value)).substr(0, digest_digits_in_tag);
}

/// Makes the value one short line of text. Long values that begin alike stay apart.
void append_tag_value(std::string& out, std::string_view value) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~'; };
  if (value.size() <= longest_tag_value && std::ranges::all_of(value, is_plain)) {
    out += value;
    return;
  }
  std::string shown = text::printable(value.substr(0, 4 * longest_tag_value));
  if (shown.size() > longest_tag_value) {
    std::size_t kept = longest_tag_value / 2;
    while ((static_cast<unsigned char>(shown[kept]) & 0xc0) == 0x80) --kept;  // Not within a character.
    shown.replace(kept, std::string::npos, "..." + short_digest(value));
  }
  out += shown;
}

}  // namespace

std::vector<std::string> UsageSettings::tag_names() const {
  std::vector<std::string> names(tags.size());
  std::ranges::transform(tags, names.begin(), &UsageTag::name);
  return names;
}

void UsageSettings::write_tags(RequestFacts& request, std::string& text) const {
  text.clear();
  for (const auto& [name, fact] : tags) {
    const bool is_address = fact.kind == Fact::Kind::ip;
    const std::string_view value = is_address ? std::string_view{} : request.value_if_readable(fact);
    if (!is_address && value.empty()) continue;
    if (!text.empty()) text += '\n';
    text.append(name).push_back('=');
    if (is_address) {
      text += request.caller().address.value_or(ip::Address{}).text().view();
    } else if (fact.secret) {
      text += short_digest(value);
    } else {
      append_tag_value(text, value);
    }
  }
}

}  // namespace penstock::policy
