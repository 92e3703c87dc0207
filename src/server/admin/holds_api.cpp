#include "server/admin/holds_api.hpp"

#include "base/log/log.hpp"
#include "server/admin/json.hpp"

namespace penstock::admin {

void list_holds(ledger::Ledger& ledger, const Respond& respond) {
  ledger.orphaned_holds(then<std::vector<ledger::OrphanedHold>>(respond, [respond](const auto& holds) {
    json::array listed;
    for (const ledger::OrphanedHold& hold : holds) {
      listed.push_back({{"id", hold.id},
                        {"held_at", calendar::time_text(hold.held_at)},
                        {"tenant", json_text(hold.usage.tenant)},
                        {"model", json_text(hold.usage.model)},
                        {"usd", json_dollars(hold.usage.usd)}});
    }
    respond(json_response({{"holds", std::move(listed)}}));
  }));
}

void release_hold(ledger::Ledger& ledger, const std::string& id, const Respond& respond) {
  ledger.release_hold(
      id, then<bool>(respond, [id, respond](bool released) {
        if (!released) throw ApiError{404, "There is no orphaned hold with that id."};
        log::info("orphaned hold {} released", id);
        respond(with_change({.status = 204}, {"release hold", "hold:" + id, R"({"counts_as_spent":true})",
                                              R"({"counts_as_spent":false})"}));
      }));
}

}  // namespace penstock::admin
