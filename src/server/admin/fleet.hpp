#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "io/net/loop.hpp"
#include "limits/ledger/record_mirror.hpp"
#include "server/admin/own_figures.hpp"

namespace penstock::admin {

/// This node among those that share its store, on the mirror's thread. Nodes speak through short-lived
/// run-time records: each publishes its figures, seldom unless someone is watching, and answers questions
/// about its refusals. Make it before the mirror's first refresh.
class Fleet {
 public:
  /// How many questions one node may ask in `question_lifetime`, for which every node keeps the answers.
  static constexpr std::size_t max_questions = 150;
  static constexpr std::chrono::seconds question_lifetime{15};

  struct Answer {
    telemetry::Refusals refusals;
    std::vector<std::string> unanswered;  ///< The nodes whose refusals are missing.
  };
  using OnAnswer = std::function<void(const Answer&)>;

  Fleet(net::Loop& loop, ledger::RecordMirror& mirror, bool store_is_shared, OwnFigures::Sources sources);
  Fleet(const Fleet&) = delete;
  Fleet& operator=(const Fleet&) = delete;

  OwnFigures& own() { return own_; }

  /// Begins to sample and to publish. Call it once the sources work.
  void start();
  /// Takes this node off the others' lists.
  void leave();

  /// The refusals of every node that answers in time. Throws ApiError if too much has been asked.
  void ask(const telemetry::RefusalQuery& query, OnAnswer done);
  /// `GET /v1/fleet`. For a while after it, every node publishes each second.
  Response describe(bool can_change);

 private:
  struct Peer {
    std::string name;
    core::Micros heard_at{};
  };
  struct Question {
    std::size_t most = 0;
    Answer answer;
    OnAnswer done;
    std::set<std::string> awaited{};  ///< Of `peers_`.
    std::unique_ptr<net::Timer> timeout{};
  };
  using Changed = std::span<const ledger::Record* const>;

  void tick();
  void publish();
  void keep_watching();
  bool is_silent(const Peer& peer) const;
  /// Whether a node of the same name has been heard since, as after a restart.
  bool is_replaced(const Peer& peer) const;

  void send_question(const std::string& name, const telemetry::RefusalQuery& query);
  void end_question(const std::string& name);
  void on_nodes(Changed changed);
  void on_questions(Changed changed);
  void on_answers(Changed changed);

  net::Loop& loop_;
  ledger::RecordMirror& mirror_;
  bool store_is_shared_;
  OwnFigures own_;
  std::string id_;  ///< Its record's name: random digits, a space and its own name.
  bool is_serving_ = false;

  std::map<std::string, Peer> peers_;  ///< By id.
  core::Micros published_at_{};
  bool is_publishing_ = false;
  core::Micros watch_renewed_at_{};
  int seconds_watched_ = 0;

  std::uint64_t question_count_ = 0;
  std::deque<core::Micros> asked_at_;
  std::map<std::string, Question> questions_;
  net::Timer ticker_{loop_, [this] { tick(); }};
};

}  // namespace penstock::admin
