#include "upstream/server.hpp"

#include <atomic>

#include "base/check/contain.hpp"
#include "upstream/server_pool.hpp"

namespace penstock::upstream {
namespace {

ServerId next_server_id() {
  static std::atomic<std::uint64_t> last{0};
  return ServerId{++last};
}

}  // namespace

Server::Server(http::Url base, std::string one_address, core::Micros wall_offset)
    : id(next_server_id()),
      url(std::move(base)),
      address(std::move(one_address)),
      name(name_of(url, address)),
      adaptive_(wall_offset) {}

std::string Server::name_of(const http::Url& base, const std::string& one_address) {
  if (!base.socket.empty()) return "unix:" + base.socket;
  const std::string written = (base.tls ? "https://" : "http://") + base.authority() + base.target;
  return one_address.empty() ? written : written + " at " + one_address;
}

Slot& Slot::operator=(Slot&& other) noexcept {
  if (this == &other) return *this;
  release();
  pool_ = other.pool_;
  server_ = std::move(other.server_);
  state_ = std::exchange(other.state_, {});
  permit_ = std::move(other.permit_);
  return *this;
}

void Slot::report(const AttemptResult& result, bool response_goes_on) {
  if (!response_goes_on) drop_permit();
  pool_->record(*this, result, !response_goes_on);
}

void Slot::release(std::optional<Span> held) noexcept {
  if (!state_.held && !state_.awaits_retake) return;
  check::contain("releasing a slot", [&] {
    drop_permit();
    pool_->release(*this, held);
  });
}

bool Slot::retake(core::Micros now, bool force) {
  if (!state_.held) pool_->retake(*this, now, force);
  return state_.held;
}

void Slot::drop_permit() {
  if (!permit_) return;
  state_.fleet = true;
  permit_ = {};
}

}  // namespace penstock::upstream
