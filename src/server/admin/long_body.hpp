#pragma once

#include <functional>
#include <string>

#include "io/http/exchange.hpp"

// A response that is made only as fast as its client takes it.
namespace penstock::admin {

struct BodyPart {
  enum class State { more, last, failed };

  std::string text;
  State state = State::more;
};

/// Calls its argument with a body's next part, at once or later.
using BodySource = std::function<void(const std::function<void(const BodyPart&)>&)>;

/// Sends `start` and then what `rest` gives. It keeps `rest` until that is used up or the client has gone.
void send_long_body(http::Exchange& exchange, const http::ResponseHead& head, std::string_view start,
                    BodySource rest);

}  // namespace penstock::admin
