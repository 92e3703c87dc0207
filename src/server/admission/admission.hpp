#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "limits/engine/engine.hpp"
#include "policy/rules/evaluator.hpp"
#include "server/bans/list.hpp"
#include "server/telemetry/cause.hpp"

namespace penstock::admission {

/// Where a request stands. Cheap refusals come first, and most requests skip most stages.
enum class Stage {
  idle,
  blocked,    ///< Refuses a banned or blocked address. A tenant is looked up once it is past `lock_out`.
  identify,   ///< Finds the client and its tenant.
  lock_out,   ///< Refuses a right key, too, from a client that has guessed too many wrong ones.
  route,      ///< Finds the route and the charges.
  pre_check,  ///< Refuses a client that is already over a request limit, before a large body costs anything.
  read_body,  ///< Only if the route, a limit or the cost depends on the body. It is then routed again.
  size,       ///< The front end sets the costs that only it can know, such as an LLM call's tokens.
  charge,     ///< The store takes every charge or none.
  wait,       ///< In line for a limit, or delayed by a leaky bucket.
  penalty,    ///< The request has failed, and pays for its wrong key or for the work on its body.
  decided,
};

/// What the front end must do next, and the event that it reports back.
enum class Action {
  route,        ///< Evaluate `request()`, with the body if it has been read: `on_routed`.
  route_later,  ///< The keys that verify tokens are being fetched. After `retry_delay`: `on_retry`.
  read_body,    ///< `on_body_read`.
  size,         ///< Edit `match().charges`: `on_sized`, `on_body_needed` or `on_peek_needed`.
  await_store,  ///< Nothing. The listener gets the next action.
  wait,         ///< The same, but it may take long, so watch for the client's leaving.
  admit,        ///< Serve the request under `permit()`.
  refuse,       ///< Respond with `verdict()`.
  reject,       ///< Respond with `rejection()`.
  drop,         ///< The client has left, and nothing is owed.
};

/// What a request's body may cost to read and parse.
enum class Body {
  none,
  small,
  large,       ///< Long, compressed or of unknown length.
  unreadable,  ///< The front end is never shown the body, as in forward auth.
};

/// An error that ends a request, other than a limit's refusal.
struct Rejection {
  int status = 400;
  std::string detail;          ///< A sentence for the client.
  std::string_view code;       ///< For errors in an LLM provider's shape. Static text.
  core::Micros retry_after{};  ///< For a ban.
  std::string_view cause = telemetry::cause::of(status);
};

constexpr std::string_view cause_of(bans::Kind kind) {
  return kind == bans::Kind::ban ? telemetry::cause::ban : telemetry::cause::block;
}

struct Sender {
  ip::Address address;
  std::string tenant;  ///< Empty if the address was enough.
};

inline constexpr std::chrono::milliseconds retry_delay{20};

/// Decides whether one request may pass, for the gateway and for forward auth. It has no sockets and no
/// timers: each event returns the next action. After `reset` it serves another request.
class Admission final : engine::PermitListener {
 public:
  /// Calls come from the engine, never from inside an event, and may reset or destroy the admission.
  class Listener {
   public:
    virtual ~Listener() = default;
    /// The action that follows `await_store` or `wait`.
    virtual void on_action(Action action) = 0;
    /// As `engine::PermitListener::on_settled`, for an admitted request.
    virtual void on_settled() {}
  };

  Admission(engine::Engine& engine, bans::List& bans, Listener& listener)
      : engine_(engine), bans_(bans), listener_(listener) {}

  /// `request`'s views must last until the request is decided or `on_client_left` returns. The request
  /// keeps this evaluator's policy to its end, whatever is reloaded meanwhile.
  [[nodiscard]] Action start(std::shared_ptr<policy::Evaluator> evaluator, const policy::Request& request,
                             Body body, core::Instant now);
  /// `match` must last until the next action that is not `size`.
  [[nodiscard]] Action on_routed(const policy::Match& match);
  [[nodiscard]] Action on_retry();
  /// `body` is what it proved to be: `small` or `large`.
  [[nodiscard]] Action on_body_read(Body body);
  [[nodiscard]] Action on_body_needed();
  /// Asks the store which of the sized charges have room, and takes none. `size` then comes again, with the
  /// verdict in `permit()`, so that the front end can leave out charges that the request can do without.
  [[nodiscard]] Action on_peek_needed();
  /// `usage` is as in `engine::AcquireOptions`.
  [[nodiscard]] Action on_sized(const engine::Usage* usage = nullptr);
  /// In place of the event that `route`, `read_body` or `size` asks for.
  [[nodiscard]] Action on_failed(Rejection rejection);
  /// At any stage before `decided`. The request ends with `drop`, now or once it has paid its penalty.
  [[nodiscard]] Action on_client_left();
  /// At any stage. An admitted permit settles, and a pending one costs nothing.
  void reset();

  Stage stage() const { return stage_; }
  const policy::Request& request() const { return request_; }
  policy::Evaluator& evaluator() { return *evaluator_; }
  /// Only at `Stage::size`.
  const policy::Match& match() const { return *match_; }
  /// Empty if no limit applies.
  engine::Permit& permit() { return permit_; }
  /// Null until the request is decided, and if no limit was asked.
  const engine::Verdict* verdict() const {
    return stage_ == Stage::decided && permit_ ? &permit_.verdict() : nullptr;
  }
  const Rejection& rejection() const { return *rejection_; }
  /// Who sent a request that a ban or a block rejected before it was routed. Otherwise null.
  const Sender* unrouted_sender() const { return unrouted_sender_ ? &*unrouted_sender_ : nullptr; }

 private:
  bool address_is_barred();
  bool tenant_is_barred();
  bool has_valid_token();
  /// Ends the request with the verdict of `permit_`, or with the ban that it earns.
  Action refuse_or_ban();
  void set_rejection(const bans::Refusal& refusal);

  Action check_lock_out(const policy::Match& match);
  Action pass_lock_out();
  Action prepare_body();
  Action pass_pre_check();
  Action refuse();
  Action charge_one_request();
  Action end_penalty();
  bool owes_for_body() const { return body_is_read_ && body_ == Body::large; }

  Action ask_store(Stage stage, std::span<const engine::Charge> charges, engine::AcquireOptions options);
  Action read_permit();
  Action enter(Stage stage, Action action);
  void expect(Stage stage) const;

  void on_decided() override { listener_.on_action(read_permit()); }
  void on_waiting() override { listener_.on_action(read_permit()); }
  void on_settled() override { listener_.on_settled(); }

  engine::Engine& engine_;
  bans::List& bans_;
  Listener& listener_;
  Stage stage_ = Stage::idle;
  std::shared_ptr<policy::Evaluator> evaluator_;
  policy::Request request_;
  core::Instant arrived_;
  Body body_ = Body::none;
  bool body_is_read_ = false;
  const policy::Match* match_ = nullptr;
  core::Micros longest_wait_{};  ///< Of the routes that a pre-checked request may take.
  engine::Permit permit_;

  Action after_penalty_ = Action::drop;  ///< `reject`, `refuse` or `drop`.
  std::optional<Rejection> rejection_;
  std::optional<Sender> unrouted_sender_;
  engine::Permit refused_;  ///< Keeps a refusal's verdict while `permit_` is the penalty's.
};

}  // namespace penstock::admission
