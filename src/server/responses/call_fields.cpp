#include "server/responses/call_fields.hpp"

#include "limits/core/spelling.hpp"
#include "limits/ledger/usage.hpp"
#include "server/responses/json.hpp"

namespace penstock::responses {

void write_call_fields(Text& out, const engine::Usage& usage) {
  write_string(out << R"(,"provider_request_id":)", usage.provider_request_id);
  write_string(out << R"(,"key_id":)", usage.key_id);
  write_string(out << R"(,"model":)", usage.model);
  out << R"(,"tags":{)";
  for (std::string_view tags = usage.tags; !tags.empty();) {
    const ledger::Tag tag = ledger::take_tag(tags);
    write_string(out, tag.name);
    write_string(out << ":", tag.value);
    if (!tags.empty()) out << ",";
  }
  out << R"(},"input_tokens":)" << usage.input_tokens << R"(,"cached_input_tokens":)"
      << usage.cached_input_tokens << R"(,"cache_write_tokens":)" << usage.cache_write_tokens
      << R"(,"output_tokens":)" << usage.output_tokens << R"(,"usd":")" << core::format_dollars(usage.usd)
      << R"(","exact":)" << (usage.basis == engine::Basis::reported ? "true" : "false");
}

}  // namespace penstock::responses
