#include "server/admin/fleet.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text/ascii.hpp"
#include "limits/engine/sip_hash.hpp"
#include "server/admin/fleet_view.hpp"
#include "server/admin/refusal_view.hpp"

namespace penstock::admin {
namespace {

using std::chrono::seconds;

constexpr const char* node_kind = "node";
constexpr const char* watch_kind = "watch";
constexpr const char* question_kind = "question";
/// Named by the question's name, a space and the node's id.
constexpr const char* answer_kind = "answer";

constexpr seconds idle_publish_interval{10};
/// How long a node that died is still listed.
constexpr std::chrono::minutes node_lifetime{5};
constexpr seconds watch_lifetime{15};
constexpr seconds watched_silence{4};
constexpr seconds answer_timeout{2};
constexpr std::size_t max_answer_rows = 2000;

// A node's id is random digits, a space and its name.
std::string_view node_digits_in(std::string_view id) {
  return id.substr(0, id.find(' '));
}

std::string node_name_in(std::string_view id) {
  return std::string{id.substr(id.find(' ') + 1)};
}

void ignore_result(const ledger::Result<ledger::ChangeResult>& /*result*/) {}

std::optional<telemetry::RefusalQuery> read_question(std::string_view value) {
  const auto kind = text::to_number<int>(text::take_until(value, ' '));
  const auto most = text::to_number<std::size_t>(text::take_until(value, ' '));
  if (!kind || !most || *kind < 0 || *kind > static_cast<int>(telemetry::RefusalQuery::Kind::request))
    return std::nullopt;
  return telemetry::RefusalQuery{static_cast<telemetry::RefusalQuery::Kind>(*kind), std::string{value},
                                 std::min(*most, max_answer_rows)};
}

}  // namespace

Fleet::Fleet(net::Loop& loop, ledger::RecordMirror& mirror, bool store_is_shared, OwnFigures::Sources sources)
    : loop_(loop),
      mirror_(mirror),
      store_is_shared_(store_is_shared),
      own_(std::move(sources)),
      id_(fmt::format("{:016x} {}", engine::SipKey::random().k0, own_.name())) {
  if (!store_is_shared) return;
  mirror.follow(node_kind, [this](Changed changed) { on_nodes(changed); });
  mirror.follow(question_kind, [this](Changed changed) { on_questions(changed); });
  mirror.follow(answer_kind, [this](Changed changed) { on_answers(changed); });
}

void Fleet::start() {
  is_serving_ = true;
  tick();
}

void Fleet::leave() {
  if (!std::exchange(is_serving_, false) || !store_is_shared_) return;
  mirror_.change({{.kind = node_kind, .name = id_}}, ledger::Durability::stored, ignore_result);
}

void Fleet::tick() {
  ticker_.start(seconds{1});
  own_.sample();
  if (!store_is_shared_ || !is_serving_) return;
  seconds_watched_ = mirror_.find(watch_kind, "") != nullptr ? seconds_watched_ + 1 : 0;
  if (seconds_watched_ > 0 || std::chrono::abs(own_.now() - published_at_) >= idle_publish_interval)
    publish();
}

void Fleet::publish() {
  if (!mirror_.loaded() || std::exchange(is_publishing_, true)) return;
  const core::Micros now = own_.now();
  mirror_.change({{node_kind, id_, json::serialize(node_report(own_)), now + node_lifetime}},
                 ledger::Durability::stored, [this, now](const ledger::Result<ledger::ChangeResult>& result) {
                   is_publishing_ = false;
                   if (result.value.stored) published_at_ = now;
                 });
}

void Fleet::keep_watching() {
  const core::Micros now = own_.now();
  if (!store_is_shared_ || std::chrono::abs(now - watch_renewed_at_) < watch_lifetime / 3) return;
  watch_renewed_at_ = now;
  mirror_.change({{watch_kind, "", "1", now + watch_lifetime}}, ledger::Durability::stored, ignore_result);
}

bool Fleet::is_silent(const Peer& peer) const {
  const bool is_due_each_second = seconds{seconds_watched_} > watched_silence;
  return own_.now() - peer.heard_at > (is_due_each_second ? watched_silence : 2 * idle_publish_interval);
}

bool Fleet::is_replaced(const Peer& peer) const {
  const auto began_later = [&](const auto& other) {
    return other.second.name == peer.name && other.second.heard_at > peer.heard_at;
  };
  return is_silent(peer) && (peer.name == own_.name() || std::ranges::any_of(peers_, began_later));
}

void Fleet::on_nodes(Changed changed) {
  for (const ledger::Record* record : changed) {
    if (!record->value || record->name == id_) {
      peers_.erase(record->name);
      continue;
    }
    // Clocks differ between nodes, so a report is timed by its arrival. Only one found at the start, which
    // may be old, is timed by its sender's clock.
    peers_[record->name] = {node_name_in(record->name),
                            mirror_.loaded() ? own_.now() : record->expires - node_lifetime};
  }
}

Response Fleet::describe(bool can_change) {
  keep_watching();
  FleetView view{own_};
  for (const auto& [id, peer] : peers_) {
    const ledger::Record* record = mirror_.find(node_kind, id);
    if (record != nullptr && !is_replaced(peer)) view.add(*record->value, peer.heard_at, is_silent(peer));
  }
  json::object body = view.sum();
  body["can_change"] = can_change;
  return json_response(body);
}

void Fleet::ask(const telemetry::RefusalQuery& query, OnAnswer done) {
  Answer own{own_.refusals(query)};
  if (!store_is_shared_) return done(own);
  const core::Micros now = own_.now();
  std::erase_if(asked_at_,
                [&](core::Micros time) { return std::chrono::abs(now - time) > question_lifetime; });
  if (asked_at_.size() >= max_questions) throw ApiError{429, "The other nodes have been asked too often."};

  const std::string name = fmt::format("{}-{}", node_digits_in(id_), ++question_count_);
  Question& question = questions_[name] = {query.most, std::move(own), std::move(done)};
  // The timer must outlive its own callback.
  question.timeout =
      std::make_unique<net::Timer>(loop_, [this, name] { loop_.post([this, name] { end_question(name); }); });
  question.timeout->start(answer_timeout);
  for (const auto& [id, peer] : peers_) question.awaited.insert(id);
  mirror_.refresh([this, name, query](const ledger::Result<bool>& result) {
    result.error.empty() ? send_question(name, query) : end_question(name);
  });
}

void Fleet::send_question(const std::string& name, const telemetry::RefusalQuery& query) {
  const auto found = questions_.find(name);
  if (found == questions_.end()) return;
  Question& question = found->second;
  question.awaited.clear();
  for (const auto& [id, peer] : peers_) {
    if (!is_silent(peer)) {
      question.awaited.insert(id);
    } else if (!is_replaced(peer)) {
      question.answer.unanswered.push_back(peer.name);
    }
  }
  if (question.awaited.empty()) return end_question(name);
  asked_at_.push_back(own_.now());
  const std::string value = fmt::format("{} {} {}", static_cast<int>(query.kind), query.most, query.text);
  mirror_.change({{question_kind, name, value, own_.now() + question_lifetime}}, ledger::Durability::stored,
                 [this, name](const ledger::Result<ledger::ChangeResult>& result) {
                   if (!result.value.stored) end_question(name);
                 });
}

void Fleet::end_question(const std::string& name) {
  auto ended = questions_.extract(name);
  if (!ended) return;
  Question& question = ended.mapped();
  for (const std::string& id : question.awaited) question.answer.unanswered.push_back(node_name_in(id));
  question.answer.refusals.merge(question.most);
  question.done(question.answer);
}

void Fleet::on_questions(Changed changed) {
  std::vector<ledger::RecordChange> answers;
  for (const ledger::Record* record : changed) {
    const bool is_own = record->name.starts_with(node_digits_in(id_));
    const auto query = record->value && !is_own && is_serving_ ? read_question(*record->value) : std::nullopt;
    if (!query) continue;
    answers.push_back({answer_kind, fmt::format("{} {}", record->name, id_),
                       json::serialize(pack_refusals(own_.refusals(*query))),
                       own_.now() + question_lifetime});
  }
  if (!answers.empty()) mirror_.change(std::move(answers), ledger::Durability::stored, ignore_result);
}

void Fleet::on_answers(Changed changed) {
  for (const ledger::Record* record : changed) {
    std::string_view id = record->name;
    const std::string name{text::take_until(id, ' ')};
    const auto found = questions_.find(name);
    if (!record->value || found == questions_.end() || !found->second.awaited.contains(std::string{id}))
      continue;
    Question& question = found->second;
    try {
      question.answer.refusals.append(unpack_refusals(json::parse(*record->value), node_name_in(id)));
    } catch (const std::exception&) {
      continue;  // It is of another release, and counts as unanswered.
    }
    question.awaited.erase(std::string{id});
    // Whoever asked may use the mirror, which must not happen while it is telling its followers.
    if (question.awaited.empty()) question.timeout->start(core::Micros{});
  }
}

}  // namespace penstock::admin
