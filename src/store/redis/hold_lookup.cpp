#include "store/redis/hold_lookup.hpp"

#include <algorithm>
#include <memory>
#include <utility>

namespace penstock::redis {
namespace {

constexpr std::size_t holds_looked_up_at_once = 256;

struct HoldLookup {
  Link& link;
  std::vector<ExpectedHold> left;
  std::function<void(const ChargedCalls&)> reply;
  ChargedCalls found{};
  std::size_t in_flight = 0;
};

/// Asks for the hold's entry in its key's open set: see key_records.lua.
std::string command_to_find(KeyLayout& keys, const KeyOperation& refund) {
  constexpr int held_kind = 0;
  std::string entry;
  Packer{entry}.raw(refund.id).byte(held_kind).number(refund.amount);
  std::string command;
  resp::Writer writer{command};
  writer.array(3).bulk("ZSCORE");
  keys.write_name(writer, refund.location, KeyPart::open);
  writer.bulk(entry);
  return command;
}

void look_up_next_holds(const std::shared_ptr<HoldLookup>& lookup) {
  if (lookup->left.empty()) return lookup->reply(lookup->found);
  const std::size_t count = std::min(lookup->left.size(), holds_looked_up_at_once);
  lookup->in_flight = count;
  for (std::size_t i = 0; i < count; ++i) {
    const ExpectedHold hold = std::move(lookup->left.back());
    lookup->left.pop_back();
    lookup->link.ask(hold.refund.location.slot(), nullptr, command_to_find(lookup->link.keys(), hold.refund),
                     [lookup, call = hold.call](const resp::Reply& expiry) {
                       if (expiry.type != resp::Reply::Type::null)
                         (expiry.failed() ? lookup->found.unknown : lookup->found.charged).insert(call);
                       if (--lookup->in_flight == 0) look_up_next_holds(lookup);
                     });
  }
}

}  // namespace

void find_charged_calls(Link& link, std::vector<ExpectedHold> holds,
                        std::function<void(const ChargedCalls&)> reply) {
  look_up_next_holds(std::make_shared<HoldLookup>(HoldLookup{link, std::move(holds), std::move(reply)}));
}

}  // namespace penstock::redis
