#pragma once

#include <functional>
#include <string_view>

#include "io/http/client.hpp"
#include "io/net/loop.hpp"
#include "llm/request.hpp"

namespace penstock::upstream {

/// Sends a request. It may be called again later, so it owns what it needs.
using SendBody = std::function<http::Call&(const http::RequestHead& head, const http::Body& body,
                                           http::CallObserver& observer)>;

/// Sends with `client`, by `call_inflating`.
SendBody send_inflating(net::Loop& loop, http::Client& client, http::CallOptions options);

/// Makes one attempt at a streamed LLM call, and deals with two ways in which a stream can fail to start:
/// - A server that refuses the `stream_options` that Penstock added gets the call again without them.
/// - An overload or a rate limit that is the first event of a 200 stream reaches `observer` as the error
///   status that it stands for, so that a client can retry it. With `may_retry`, so does one that follows
///   the opening events, before any output. The head is kept back until that is known.
///
/// `body` is as the client wrote it, and gets the request's `usage_edit` here.
/// `send` gives decoded responses. The result lasts as that of `call_inflating` does.
http::Call& call_for_stream(const llm::Request& request, llm::Api api, bool may_retry,
                            const http::RequestHead& head, const http::Body& body,
                            http::CallObserver& observer, SendBody send);

}  // namespace penstock::upstream
