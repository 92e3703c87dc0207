#pragma once

#include <string>

#include "policy/rules/evaluator.hpp"
#include "policy/rules/facts.hpp"
#include "policy/rules/fields.hpp"
#include "policy/rules/path.hpp"

namespace penstock::policy {

/// The facts of one request after another, each found only when it is asked for.
class RequestFacts final : public Facts {
 public:
  explicit RequestFacts(const Policy& policy) : policy_(policy), authenticator_(policy) {}

  /// Finds the caller. `request` must outlive the look-ups of its facts.
  void start(const Request& request, core::Micros wall);
  /// Call it before asking for facts.
  void read_path();
  /// From here on, the model is the one that will serve the call.
  void route_found() { model_ = request_->serving_model ? request_->serving_model : model_; }

  std::string_view path() const { return path_; }
  /// It lasts until the next look-up.
  std::string_view host() { return find(Fact{.kind = Fact::Kind::host}); }
  bool untrusted_forwarding() const { return untrusted_forwarding_; }
  /// As `value`, but empty if the fact cannot be read, which leaves `status` as it is.
  std::string_view value_if_readable(const Fact& fact);
  bool holds(const Condition& condition) override;

  /// `ok`, or why the values found so far cannot be relied on: `needs_body` or `bad_request`.
  Status status() const { return status_; }
  std::string_view problem() const { return problem_; }
  void require_body();
  /// Takes back `needs_body`, for a fact that turned out not to matter.
  void do_without_body();

 private:
  std::string_view find(const Fact& fact) override;
  FieldLookup header(std::string_view name) const;
  FieldLookup body_field(std::string_view name);
  std::string_view body_value(const Fact& fact);
  std::string_view end_user(const Fact& fact);
  std::string_view query() const;
  /// The canonical value, or a refusal if there is not exactly one.
  std::string_view accept(const Fact& fact, const FieldLookup& found, std::string& buffer);
  void refuse(std::string_view problem);

  const Policy& policy_;
  Authenticator authenticator_;
  PathReader paths_;
  FormReader queries_;
  BodyReader bodies_;
  std::string value_;
  std::string other_value_;
  std::string problem_;

  const Request* request_ = nullptr;
  std::string_view path_;
  std::optional<std::string_view> model_;
  Status status_ = Status::ok;
  bool body_started_ = false;
  bool untrusted_forwarding_ = false;
};

}  // namespace penstock::policy
