#include "server/admin/long_body.hpp"

#include <memory>
#include <utility>

namespace penstock::admin {
namespace {

class LongBody final : public http::ExchangeObserver, public std::enable_shared_from_this<LongBody> {
 public:
  LongBody(http::Exchange& exchange, BodySource source) : exchange_(&exchange), source_(std::move(source)) {}

  void start(const http::ResponseHead& head, std::string_view text) {
    self_ = shared_from_this();
    exchange_->observe(*this);
    exchange_->begin(head);
    has_room_ = exchange_->write(text);
    pump();
  }

 private:
  void pump() {
    const std::shared_ptr<LongBody> self = shared_from_this();
    if (std::exchange(is_pumping_, true)) return;
    // If the source throws, this is destroyed, which fails the exchange.
    self_.reset();
    while (exchange_ != nullptr && has_room_ && !awaits_source_) {
      awaits_source_ = true;
      source_([self](const BodyPart& part) { self->on_part(part); });
    }
    if (exchange_ != nullptr) self_ = self;
    is_pumping_ = false;
  }

  void on_part(const BodyPart& part) {
    awaits_source_ = false;
    if (exchange_ == nullptr) return;
    has_room_ = exchange_->write(part.text);
    if (part.state == BodyPart::State::last) std::exchange(exchange_, nullptr)->end();
    if (part.state == BodyPart::State::failed) std::exchange(exchange_, nullptr)->abort();
    pump();
  }

  void on_drain() override {
    has_room_ = true;
    pump();
  }

  void on_cancel() override {
    exchange_ = nullptr;
    self_.reset();
  }

  http::Exchange* exchange_;  ///< Null once it is over.
  BodySource source_;
  std::shared_ptr<LongBody> self_;  ///< Set while the exchange is open.
  bool has_room_ = true;
  bool awaits_source_ = false;
  bool is_pumping_ = false;
};

}  // namespace

void send_long_body(http::Exchange& exchange, const http::ResponseHead& head, std::string_view start,
                    BodySource rest) {
  std::make_shared<LongBody>(exchange, std::move(rest))->start(head, start);
}

}  // namespace penstock::admin
