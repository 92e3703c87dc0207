#include "upstream/inflating_call.hpp"

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "base/check/contain.hpp"
#include "llm/inflater.hpp"
#include "upstream/call_filter.hpp"

namespace penstock::upstream {
namespace {

class InflatingCall final : public CallFilter {
 public:
  InflatingCall(net::Loop& loop, http::CallObserver& observer) : CallFilter(observer), loop_(loop) {}

  using CallFilter::begin;

  bool write(std::string_view bytes) override { return inner() == nullptr || inner()->write(bytes); }
  void end(const http::Headers& trailers) override {
    if (inner() != nullptr) inner()->end(trailers);
  }

  void pause() override {
    paused_ = true;
    update_inner_pause();
  }

  void resume() override {
    paused_ = false;
    update_inner_pause();
    if (has_input_ || trailers_) deliver_later();
  }

 private:
  using Result = llm::Inflater::Result;

  static constexpr std::size_t piece_size = std::size_t{64} << 10;
  /// After this many pieces, the loop serves other requests before it inflates more.
  static constexpr int pieces_at_once = 8;

  void on_head(http::ResponseHead& head) override {
    if (llm::coding_of(head.headers.find("content-encoding").value_or("")) == llm::Coding::zlib) {
      inflater_ = std::make_unique<llm::Inflater>();
      head.headers.remove("content-encoding");
      head.content_length.reset();
    }
    observer().on_head(head);
  }

  void on_body(std::string_view bytes) override {
    if (!inflater_) return observer().on_body(bytes);
    input_ += bytes;
    has_input_ = true;
    deliver();
  }

  void on_end(const http::Headers& trailers) override {
    set_inner(nullptr);
    if (inflater_) {
      trailers_ = trailers;
      deliver();
    } else {
      finish_with_end(trailers);
    }
  }

  /// What came before the failure is delivered first, since it may hold the usage.
  void on_failure(const http::Failure& failure) override {
    set_inner(nullptr);
    if (has_input_) {
      failure_ = failure;
    } else {
      finish_with_failure(failure);
    }
  }

  void on_drain() override { observer().on_drain(); }

  void on_upgrade(http::ResponseHead& head, net::Stream stream) override {
    set_inner(nullptr);
    const auto alive = finish();
    observer().on_upgrade(head, std::move(stream));
  }

  void deliver() {
    const auto alive = keep_alive();
    const bool ok = check::contain("decompressing a response", [this] { inflate_pieces(); });
    if (is_over()) return;
    if (!ok) {
      fail("the response could not be decompressed");
    } else if (has_input_) {
      update_inner_pause();
      if (!paused_) deliver_later();
    } else if (failure_) {
      finish_with_failure(*failure_);
    } else if (result_ == Result::corrupt || (trailers_ && result_ != Result::done)) {
      fail("the response is not in the Content-Encoding that it claims");
    } else if (trailers_ && !paused_) {
      finish_with_end(*trailers_);
    } else {
      update_inner_pause();
    }
  }

  void inflate_pieces() {
    std::string piece;
    for (int count = 0; count < pieces_at_once && !is_over() && has_input_ && !paused_; ++count) {
      piece.clear();
      result_ = inflater_->inflate(input_, piece, piece_size);
      input_.erase(0, input_.size() - inflater_->unread());
      has_input_ = result_ == Result::too_large;
      if (!piece.empty()) observer().on_body(piece);
    }
  }

  void deliver_later() {
    if (!timer_) timer_.emplace(loop_, [this] { deliver(); });
    timer_->start(std::chrono::milliseconds{1});
  }

  void update_inner_pause() {
    const bool wanted = paused_ || has_input_;
    if (inner() == nullptr || std::exchange(inner_paused_, wanted) == wanted) return;
    wanted ? inner()->pause() : inner()->resume();
  }

  void fail(const char* message) { finish_with_failure({http::Failure::Cause::malformed, true, message}); }

  std::shared_ptr<CallFilter> finish() override {
    if (timer_) timer_->stop();
    return CallFilter::finish();
  }

  net::Loop& loop_;
  bool paused_ = false;
  bool inner_paused_ = false;

  std::unique_ptr<llm::Inflater> inflater_;  ///< Null unless the response is compressed.
  Result result_ = Result::done;
  std::string input_;
  bool has_input_ = false;  ///< More can be inflated, from `input_` or from the inflater's own state.
  std::optional<net::Timer> timer_;
  /// How the upstream ended, kept until its whole body has been delivered.
  std::optional<http::Headers> trailers_;
  std::optional<http::Failure> failure_;
};

}  // namespace

http::Call& call_inflating(net::Loop& loop, http::CallObserver& observer,
                           const std::function<http::Call&(http::CallObserver&)>& start) {
  const auto call = std::make_shared<InflatingCall>(loop, observer);
  call->begin(call, start(*call));
  return *call;
}

}  // namespace penstock::upstream
