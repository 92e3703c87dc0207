#include "server/admin/block_view.hpp"

#include <algorithm>

namespace penstock::admin {

json::object json_block(bans::Kind kind, const bans::Entry& entry) {
  json::object shown{{"target", json_text(entry.target.to_string())},
                     {"kind", name_of(kind)},
                     {"since", calendar::time_text(entry.since)},
                     {"until", nullptr},
                     {"reason", json_text(entry.reason)}};
  if (entry.until != core::never) shown["until"] = calendar::time_text(entry.until);
  if (kind == bans::Kind::ban) {
    shown["reason"] = json_text("over the limit " + entry.reason);
    shown["limit"] = json_text(entry.reason);
    shown["count"] = entry.count;
  }
  return shown;
}

bool covers(const bans::Target& outer, const bans::Target& inner) {
  if (outer.is_tenant() || inner.is_tenant()) return outer == inner;
  return outer.network.bits <= inner.network.bits && outer.network.contains(inner.network.network);
}

json::array json_blocks_of(bans::List& list, std::span<const bans::Target> targets, std::size_t most,
                           core::Micros now) {
  json::array found;
  for (const bans::Kind kind : {bans::Kind::block, bans::Kind::ban}) {
    const auto add = [&](const bans::Entry& entry) {
      const json::value shown = json_block(kind, entry);
      if (found.size() < most && std::ranges::find(found, shown) == found.end()) found.push_back(shown);
    };
    const auto add_row = [&](const bans::Table::Row& row) { add(row.entry); };
    for (const bans::Target& target : targets) {
      const ip::Cidr& network = target.network;
      if (target.is_tenant()) {
        list.table(kind).find(std::string_view{target.tenant}, now, add_row);
      } else if (network.bits >= (network.network.is_v4() ? 128 : 64)) {
        list.table(kind).find(network.network, now, add_row);
      } else {
        list.table(kind).each(now, [&](const bans::Entry& entry) {
          if (found.size() < most && (covers(entry.target, target) || covers(target, entry.target)))
            add(entry);
        });
      }
    }
  }
  return found;
}

}  // namespace penstock::admin
