#include "policy/rules/request_facts.hpp"

#include <fmt/format.h>

#include <iterator>

#include "policy/rules/canonical.hpp"
#include "policy/rules/client_address.hpp"

namespace penstock::policy {
namespace {

FieldLookup find_cookie(const Headers& headers, std::string_view name) {
  FieldLookup found;
  headers.each("cookie", [&](std::string_view line) {
    while (!line.empty()) {
      std::string_view cookie = text::take_until(line, ';');
      if (text::equal_ignoring_case(text::trim(text::take_until(cookie, '=')), name))
        found.add(text::trim(cookie));
    }
  });
  return found;
}

/// Empty if the path has fewer segments.
std::string_view nth_segment(std::string_view path, std::size_t number) {
  for (; number > 0 && !path.empty(); --number) text::take_until(path, '/');
  return text::take_until(path, '/');
}

}  // namespace

void RequestFacts::start(const Request& request, core::Micros wall) {
  request_ = &request;
  model_ = request.model;
  status_ = Status::ok;
  body_started_ = false;

  const bool trusted = policy_.trusts(request.peer);
  const bool forwarded = trusted || request.peer_is_proxy;
  untrusted_forwarding_ = !forwarded && header("x-forwarded-for").state != FieldLookup::State::missing;
  caller_ = {.address = forwarded ? proxied_client(request, policy_) : request.peer};
  authenticator_.recognise(request, trusted, wall, caller_);
  if (!caller_.repeated_header.empty()) {
    accept({Fact::Kind::header, std::string{caller_.repeated_header}}, {FieldLookup::State::twice}, value_);
  }
}

void RequestFacts::read_path() {
  const auto path = paths_.read(request_->target.substr(0, request_->target.find('?')));
  path_ = path.value_or("");
  if (!path) refuse(PathReader::refusal);
}

bool RequestFacts::holds(const Condition& condition) {
  if (condition.fact.kind != Fact::Kind::claim) return Facts::holds(condition);
  bool held = false;
  authenticator_.each_claim(caller_, condition.fact.name,
                            [&](auto value) { held = held || condition.accepts(value); });
  return held;
}

std::string_view RequestFacts::value_if_readable(const Fact& fact) {
  const Status before = status_;
  const std::optional<std::string_view> found = value(fact);
  status_ = before;
  return found.value_or("");
}

void RequestFacts::require_body() {
  if (status_ == Status::ok) status_ = Status::needs_body;
}

void RequestFacts::do_without_body() {
  if (status_ == Status::needs_body) status_ = Status::ok;
}

std::string_view RequestFacts::find(const Fact& fact) {
  switch (fact.kind) {
    case Fact::Kind::host:
      return canonical_value(fact, request_->host, value_);
    case Fact::Kind::method:
      return canonical_value(fact, request_->method, value_);
    case Fact::Kind::path:
      return path_.empty() ? "/" : path_;
    case Fact::Kind::header:
      return accept(fact, header(fact.name), value_);
    case Fact::Kind::cookie:
      return accept(fact, find_cookie(request_->headers, fact.name), value_);
    case Fact::Kind::segment:
      return nth_segment(path_, text::to_number<std::size_t>(fact.name).value_or(0));
    case Fact::Kind::query:
      return accept(fact, queries_.find(query(), fact.name), value_);
    case Fact::Kind::model:
      return model_ ? canonical_value(fact, *model_, value_) : accept(fact, body_field("model"), value_);
    case Fact::Kind::body:
      return body_value(fact);
    case Fact::Kind::user:
      return end_user(fact);
    case Fact::Kind::api_key:
      return {};
    default:
      break;
  }
  std::string_view first;
  authenticator_.each_claim(caller_, fact.name, [&](auto value) { first = first.empty() ? value : first; });
  return first;
}

FieldLookup RequestFacts::header(std::string_view name) const {
  FieldLookup found;
  request_->headers.each(name, [&](std::string_view value) { found.add(value); });
  return found;
}

std::string_view RequestFacts::query() const {
  auto rest = request_->target;
  text::take_until(rest, '?');
  return rest.substr(0, rest.find('#'));
}

FieldLookup RequestFacts::body_field(std::string_view name) {
  if (!request_->body) {
    require_body();
    return {};
  }
  if (!body_started_) {
    const FieldLookup type = header("content-type");
    const FieldLookup encoding = header("content-encoding");
    const bool is_decoded = !request_->field_offsets.empty();
    const bool is_plain = encoding.state == FieldLookup::State::missing ||
                          (encoding.state == FieldLookup::State::one &&
                           (is_decoded || text::equal_ignoring_case(encoding.value, "identity")));
    if (!request_->body->empty() && (!is_plain || type.state == FieldLookup::State::twice))
      return {FieldLookup::State::unreadable};
    bodies_.start(*request_->body, type.value, request_->field_offsets);
    body_started_ = true;
  }
  return bodies_.find(name);
}

// Many frameworks merge the query into the form, and they differ on which wins.
std::string_view RequestFacts::body_value(const Fact& fact) {
  const auto in_body = accept(fact, body_field(fact.name), value_);
  const auto in_query = accept(fact, queries_.find(query(), fact.name), other_value_);
  if (in_body.empty()) return in_query;
  return in_query.empty() || in_query == in_body ? in_body
                                                 : accept(fact, {FieldLookup::State::twice}, value_);
}

std::string_view RequestFacts::end_user(const Fact& fact) {
  for (const std::string_view field : {"user", "safety_identifier", "metadata.user_id"}) {
    const std::string_view found = accept(fact, body_field(field), value_);
    if (!found.empty()) return found;
  }
  return {};
}

std::string_view RequestFacts::accept(const Fact& fact, const FieldLookup& found, std::string& buffer) {
  if (found.state == FieldLookup::State::one) return canonical_value(fact, found.value, buffer);
  if (found.state == FieldLookup::State::missing) return {};

  buffer.clear();
  const auto out = std::back_inserter(buffer);
  const std::string_view colon = fact.name.empty() ? "" : ":";
  fmt::format_to(out, "{}{}{} ", fact.kind_name(), colon, fact.name);
  if (found.state == FieldLookup::State::twice) buffer += "is given more than once.";
  if (found.state == FieldLookup::State::not_text) buffer += "must be text, or a number within 64 bits.";
  if (found.state == FieldLookup::State::unreadable) {
    buffer += "cannot be read: the body must be valid JSON or a form, in UTF-8 and not compressed.";
  }
  refuse(buffer);
  return {};
}

void RequestFacts::refuse(std::string_view problem) {
  if (status_ == Status::bad_request) return;
  status_ = Status::bad_request;
  problem_ = problem;
}

}  // namespace penstock::policy
