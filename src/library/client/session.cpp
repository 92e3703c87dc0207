#include "library/client/session.hpp"

#include <cmath>
#include <condition_variable>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "io/runtime/loop_thread.hpp"
#include "library/client/active_call.hpp"

namespace penstock::client {
namespace {

core::Money to_money(double dollars) {
  if (std::isnan(dollars) || dollars < 0 || dollars > 1e6)
    throw std::invalid_argument{"a price must be from 0 to 1,000,000 dollars"};
  return core::Money{std::llround(dollars * core::nanos_per_dollar)};
}

Settings with_all_prices(Settings settings) {
  settings.prices.assume_url(settings.options.base_url);
  for (const Price& price : settings.options.prices) {
    llm::Prices prices{to_money(price.input), to_money(price.output)};
    if (price.cached_input) prices.cached_input = to_money(*price.cached_input);
    settings.prices.add({.pattern = price.model, .prices = prices});
  }
  return settings;
}

void add_to(ClientStatistics& statistics, const ActiveCall::Result& end) {
  const bool withdrawn = end.error != nullptr && (end.error->kind() == ClientError::Kind::cancelled ||
                                                  end.error->kind() == ClientError::Kind::over_budget);
  if (withdrawn && end.reply.attempts == 0) return;
  ++statistics.requests;
  statistics.failures += end.error != nullptr ? 1 : 0;
  statistics.retries += std::max(end.reply.attempts - 1, 0);
  statistics.rate_limited += end.responses.rate_limited;
  statistics.unpriced += end.unpriced ? 1 : 0;
  statistics.usage.input_tokens += end.reply.usage.input_tokens;
  statistics.usage.cached_input_tokens += end.reply.usage.cached_input_tokens;
  statistics.usage.output_tokens += end.reply.usage.output_tokens;
  statistics.usage.nano_usd += end.reply.usage.nano_usd;
  statistics.waited += end.reply.waited;
  if (const auto left = end.responses.last[llm::QuotaKind::requests].remaining)
    statistics.remaining_requests = left;
  if (const auto left = end.responses.last[llm::QuotaKind::tokens].remaining)
    statistics.remaining_tokens = left;
}

/// Brings a stream's text, and then its reply, from the session's thread to the thread that waits for them.
class StreamChannel {
 public:
  void add(std::string_view text) {
    const std::lock_guard lock{mutex_};
    text_ += text;
    changed_.notify_one();
  }

  void finish(const Reply& reply, const ClientError* error) {
    const std::lock_guard lock{mutex_};
    reply_ = reply;
    if (error != nullptr) error_ = *error;
    changed_.notify_one();
  }

  /// Waits for more text. Empty once the call is over and all of it has been taken.
  std::string take_text() {
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [this] { return reply_ || !text_.empty(); });
    return std::exchange(text_, {});
  }

  /// After the last text. Throws the call's error, if it had one.
  Reply take_reply() {
    if (error_) throw ClientError{*error_};
    return std::move(*reply_);
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::string text_;
  std::optional<Reply> reply_;
  std::optional<ClientError> error_;
};

}  // namespace

std::optional<std::int64_t> Settings::requests_per_minute() const {
  return options.tier && !options.requests_per_minute ? options.tier->requests : options.requests_per_minute;
}

std::optional<std::int64_t> Settings::tokens_per_minute() const {
  return options.tier && !options.tokens_per_minute ? options.tier->tokens : options.tokens_per_minute;
}

/// Only the session's thread touches it, except to read the statistics.
class Session::State {
 public:
  explicit State(const Settings& settings) {
    const bool has_numbers = settings.options.requests_per_minute || settings.options.tokens_per_minute;
    statistics_.tier = has_numbers ? "custom" : settings.options.tier.value_or(Tier{"learned"}).name;
    thread_.call([&] {
      thread_id_ = std::this_thread::get_id();
      provider_.emplace(thread_.loop(), settings);
    });
    await(&Provider::when_ready);
  }

  ~State() {
    thread_.call([this] {
      closing_ = true;
      awaiting_budget_.clear();
      while (!active_.empty()) cancel(active_.begin()->first);
    });
    await(&Provider::close);
    thread_.call([this] { provider_.reset(); });
  }

  net::Loop& loop() { return thread_.loop(); }
  bool is_own_thread() const { return std::this_thread::get_id() == thread_id_; }

  void start(Job job) {
    if (closing_) {  // The callback of a cancelled call has made another.
      const ClientError error{ClientError::Kind::cancelled, "the call was cancelled"};
      return job.on_done(error.reply(), &error);
    }
    const std::uint64_t id = ++last_id_;
    Entry& entry = active_[id];
    entry.job = std::move(job);
    try {
      entry.call.emplace(*provider_, entry.job,
                         [this, id](const ActiveCall::Result& end) { close(id, end); });
    } catch (const ClientError& error) {
      return close(id, {error.reply(), &error});
    }
    if (entry.job.request.stop.stop_requested()) return cancel(id);
    entry.on_stop.emplace(entry.job.request.stop, [this, id] { loop().post([this, id] { cancel(id); }); });
    awaiting_budget_.insert(id);
    begin_calls();
  }

  void withdraw_waiting() {
    std::vector<std::uint64_t> waiting;
    for (const auto& [id, entry] : active_) {
      if (!entry.call->may_have_arrived()) waiting.push_back(id);
    }
    for (const auto id : waiting) cancel(id);
  }

  ClientStatistics statistics() const {
    const std::lock_guard lock{mutex_};
    return statistics_;
  }

 private:
  struct Entry {
    Job job;
    std::optional<ActiveCall> call;
    std::optional<std::stop_callback<net::Task>> on_stop;
  };

  void await(void (Provider::*step)(net::Task)) {
    const auto done = std::make_shared<std::promise<void>>();
    auto ended = done->get_future();
    thread_.call([&] { std::invoke(step, *provider_, [done] { done->set_value(); }); });
    ended.wait();
  }

  /// In order, for as long as the budget has room.
  void begin_calls() {
    while (!awaiting_budget_.empty()) {
      const std::uint64_t id = *awaiting_budget_.begin();
      if (!active_.at(id).call->begin()) return;
      awaiting_budget_.erase(id);
    }
  }

  void cancel(std::uint64_t id) {
    const auto found = active_.find(id);
    if (found != active_.end())
      found->second.call->fail(ClientError::Kind::cancelled, "the call was cancelled");
  }

  void close(std::uint64_t id, const ActiveCall::Result& end) {
    const auto closed = active_.extract(id);
    awaiting_budget_.erase(id);
    {
      const std::lock_guard lock{mutex_};
      add_to(statistics_, end);
    }
    closed.mapped().job.on_done(end.reply, end.error);
    if (!awaiting_budget_.empty()) loop().post([this] { begin_calls(); });
  }

  std::optional<Provider> provider_;
  std::map<std::uint64_t, Entry> active_;
  std::set<std::uint64_t> awaiting_budget_;  ///< Not begun: the budget has no room yet.
  std::uint64_t last_id_ = 0;
  bool closing_ = false;
  std::thread::id thread_id_;

  mutable std::mutex mutex_;
  ClientStatistics statistics_;
  runtime::LoopThread thread_;
};

Session::Session(Settings settings)
    : settings_(with_all_prices(std::move(settings))), state_(std::make_unique<State>(settings_)) {}

Session::~Session() = default;

void Session::start(Job job) {
  state_->loop().post(
      [state = state_.get(), job = std::move(job)]() mutable { state->start(std::move(job)); });
}

void Session::post(std::function<void()> task) {
  state_->loop().post(std::move(task));
}

void Session::expect_other_thread() const {
  if (state_->is_own_thread())
    throw std::logic_error(
        "a client's callback must not wait for that client: use a call that ends in _async");
}

Reply Session::stream(RawRequest request, const std::function<void(std::string_view)>& on_text) {
  const auto channel = std::make_shared<StreamChannel>();
  std::stop_source stop;
  const std::stop_callback forward_stop{std::exchange(request.stop, stop.get_token()),
                                        [&] { stop.request_stop(); }};
  start({.request = std::move(request),
         .on_done = std::bind_front(&StreamChannel::finish, channel),
         .on_text = std::bind_front(&StreamChannel::add, channel)});
  try {
    for (std::string text = channel->take_text(); !text.empty(); text = channel->take_text()) on_text(text);
  } catch (...) {
    stop.request_stop();
    throw;
  }
  return channel->take_reply();
}

void Session::withdraw_waiting() {
  state_->loop().post([state = state_.get()] { state->withdraw_waiting(); });
}

ClientStatistics Session::statistics() const {
  return state_->statistics();
}

}  // namespace penstock::client
