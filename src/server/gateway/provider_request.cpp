#include "server/gateway/provider_request.hpp"

#include "llm/gemini_request.hpp"
#include "llm/inflater.hpp"
#include "llm/model_alias.hpp"
#include "llm/response_ids.hpp"
#include "policy/rules/canonical.hpp"
#include "server/gateway/model_listing.hpp"
#include "server/gateway/tenant_isolation.hpp"

namespace penstock::gateway {
namespace {

/// None if the body has no `Content-Encoding`. Throws `llm::BadRequest`.
std::optional<std::string> inflate_body(const http::RequestHead& head, std::string_view body) {
  const auto coding = llm::coding_of(head.headers.find("content-encoding").value_or(""));
  if (coding == llm::Coding::identity) return std::nullopt;
  if (coding == llm::Coding::unknown)
    throw llm::BadRequest{"The body's Content-Encoding must be gzip or deflate."};
  std::string inflated;
  switch (llm::Inflater{}.inflate(body, inflated, BodyBuffer::max_metered)) {
    case llm::Inflater::Result::done:
      inflated.reserve(inflated.size() + BodyBuffer::padding);
      return inflated;
    case llm::Inflater::Result::too_large:
      throw llm::BadRequest{"The body is too large once decompressed."};
    default:
      throw llm::BadRequest{"The body is not in the Content-Encoding that it claims."};
  }
}

ParsedCall parse_call(const http::RequestHead& head, const llm::Target& target, const std::string& body) {
  try {
    ParsedCall call{.inflated = inflate_body(head, body)};
    const std::string& json = call.inflated ? *call.inflated : body;
    const auto read_body = is_gemini(target.endpoint) ? llm::read_gemini_request : llm::read_request;
    call.request = read_body(target, json, json.capacity() - json.size());
    call.request.model = std::string{llm::short_model_name(call.request.model)};
    if (target.compacts) call.request.output_cap.reset();
    return call;
  } catch (const llm::BadRequest& error) {
    return {.error = error.what()};
  }
}

/// Lets the policy read a field, such as `user`, without parsing the prompt again.
void share_parse(const ParsedCall& call, const BodyBuffer& body, policy::Request& request) {
  request.field_offsets = call.request.field_offsets.all();
  request.body =
      call.inflated && !request.field_offsets.empty() ? std::string_view{*call.inflated} : body.whole();
}

/// If only routes by model could serve the request, takes the first that leads to a provider, of that
/// `dialect` if one is given.
const policy::Match& evaluate_without_model(policy::Evaluator& evaluator, policy::Request request,
                                            core::Instant now, std::optional<llm::Api> dialect) {
  const policy::Match& plain = evaluator.evaluate(request, now);
  if (plain.status != policy::Status::not_found && plain.status != policy::Status::forbidden) return plain;
  for (const std::string_view model : models_in_routes(*evaluator.policy())) {
    request.model = model;
    const policy::Match& match = evaluator.evaluate(request, now);
    const bool reaches_provider = match.status == policy::Status::ok && is_provider(match.upstream) &&
                                  (!dialect || llm::same_dialect(*match.upstream->api, *dialect));
    if (reaches_provider || match.status == policy::Status::unauthorized) return match;
  }
  request.model.reset();
  return evaluator.evaluate(request, now);
}

/// Takes a route by model to the upstream that made the response in the path, if its id tells.
const policy::Match& evaluate_stored_response(policy::Evaluator& evaluator, policy::Request request,
                                              std::string_view path, core::Instant now) {
  const std::string_view id = llm::response_id_in(path);
  const auto leads_to_origin = [&](const policy::Match& match) {
    return match.status == policy::Status::ok && is_provider(match.upstream) &&
           has_response(*match.upstream, id);
  };
  if (const policy::Match& plain = evaluator.evaluate(request, now); leads_to_origin(plain)) return plain;
  for (const std::string_view model : models_in_routes(*evaluator.policy())) {
    request.model = model;
    if (const policy::Match& match = evaluator.evaluate(request, now); leads_to_origin(match)) return match;
  }
  request.model.reset();
  return evaluate_without_model(evaluator, request, now, llm::Api::openai);
}

}  // namespace

bool is_from_google_client(const http::RequestHead& head) {
  const std::string_view path = head.path();
  if (is_googles_compatible_path(path)) return false;
  return head.headers.contains("x-goog-api-key") || head.query().starts_with("key=") ||
         path.find("/v1beta/") != std::string_view::npos || path.ends_with(":countTokens");
}

ModelEdits find_model_edits(const policy::Match& match, const http::RequestHead& head,
                            std::string_view body) {
  ModelEdits edits;
  if (match.status != policy::Status::ok || !is_provider(match.upstream)) return edits;
  const auto add = [&](const std::string& model) {
    if (!model.empty() && !edits.contains(model))
      edits[model] = llm::model_edits(head.method, head.target, body, model);
  };
  add(match.route->model);
  for (const policy::Upstream& fallback : match.upstream->fallbacks) add(fallback.model);
  return edits;
}

const policy::Match& evaluate_with_model(policy::Evaluator& evaluator, const http::RequestHead& head,
                                         policy::Request request, BodyBuffer& body, core::Instant now,
                                         std::optional<ParsedCall>& call) {
  const llm::Target target = llm::target_of(head.method, head.path());
  if (target.endpoint == llm::Endpoint::model_list)
    return evaluate_without_model(evaluator, request, now, {});
  if (target.endpoint == llm::Endpoint::stored_response)
    return evaluate_stored_response(evaluator, request, head.path(), now);
  if (is_responses_socket(head)) return evaluate_without_model(evaluator, request, now, llm::Api::openai);
  std::string in_path;
  policy::append_decoded(in_path, target.deployment, false);
  if (!in_path.empty()) request.model = llm::short_model_name(in_path);
  if (!is_metered(target.endpoint) || !body.whole()) return evaluator.evaluate(request, now);

  if (!call) call = parse_call(head, target, body.text());
  if (target.deployment.empty() && !call->request.model.empty()) request.model = call->request.model;
  share_parse(*call, body, request);
  const policy::Match& match = evaluator.evaluate(request, now);
  if (match.status != policy::Status::ok || !is_provider(match.upstream)) return match;
  // Only Azure and Gemini are sure to take the model from the path.
  if (!target.deployment.empty() && match.upstream->api != llm::Api::azure && !is_gemini(target.endpoint)) {
    llm::Target read_as = target;
    read_as.deployment = {};
    call = parse_call(head, read_as, body.text());
    share_parse(*call, body, request);
  }
  if (!call->error.empty() || !ReachableModels::differ(match)) return match;
  call->reachable = std::make_unique<ReachableModels>();
  return call->reachable->find(evaluator, request, match, now);
}

}  // namespace penstock::gateway
