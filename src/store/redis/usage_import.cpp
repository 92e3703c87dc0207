#include "store/redis/usage_import.hpp"

#include <utility>
#include <vector>

#include "store/redis/records.hpp"

namespace penstock::redis {
namespace {

/// It writes the rows where format 1 has them. Reports read those too, and the nodes move them to format 2.
/// KEYS: what the source gave, the tenants, a key that never exists, and each row's hash. ARGV: (tenant,
/// row's name, sums) for each.
const resp::Script& usage_import_script() {
  static const resp::Script script{R"(
    local SUMS, NONE = '<dddddd', string.rep('\0', 48)
    for i = 4, #KEYS do
      local tenant, name, sums = unpack(ARGV, 3 * i - 11, 3 * i - 9)
      local field = #tenant .. ':' .. tenant .. name
      local given = redis.call('HGET', KEYS[1], field) or NONE
      if given ~= sums then
        local total = { struct.unpack(SUMS, redis.call('HGET', KEYS[i], name) or NONE) }
        for j = 1, 6 do
          total[j] = total[j] + struct.unpack('<d', sums, 8 * j - 7) - struct.unpack('<d', given, 8 * j - 7)
        end
        redis.call('HSET', KEYS[i], name, struct.pack(SUMS, unpack(total, 1, 6)))
        redis.call('SADD', KEYS[2], tenant)
        redis.call('HSET', KEYS[1], field, sums)
      end
    end
    return 1)"};
  return script;
}

}  // namespace

void import_usage(Link& link, const std::string& source, std::span<const ledger::UsageRow> rows,
                  resp::OnReply on_reply) {
  const LedgerKeys names{link.node().settings().prefix};
  std::vector keys{names("imported:" + source), names.in_format_1("usage"), names.absent()};
  std::vector<std::string> arguments;
  for (const ledger::UsageRow& row : rows) {
    keys.push_back(names.in_format_1("usage:" + row.usage.tenant));
    arguments.insert(arguments.end(), {row.usage.tenant, pack_row_name(row), pack_sums(row.usage)});
  }
  link.ask(KeyLayout::ledger_slot(), &usage_import_script(),
           script_command(usage_import_script(), keys, arguments), std::move(on_reply));
}

}  // namespace penstock::redis
