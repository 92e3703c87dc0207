#include "server/process/worker.hpp"

#include <algorithm>

#include "server/process/server.hpp"

namespace penstock::process {

Worker::Worker(Server& server, net::Loop& loop)
    : server_(server),
      loop_(loop),
      store_(server.storage().open(loop)),
      recorder_(server.new_recorder()),
      engine_(store_->store(), server.wait_lines(), driver_, recorder_) {}

void Worker::listen(const OpenPort& port, const Settings& settings) {
  thread_.verify();
  auto* const open = port.setting(settings).redirects ? open_redirect : port.kind->open;
  listeners_.push_back(open(*this, port, settings));
}

void Worker::use(const Settings& settings) {
  thread_.verify();
  for (const auto& listener : listeners_) listener->use(settings);
}

void Worker::drain() {
  thread_.verify();
  draining_ = listeners_.size();
  for (const auto& listener : listeners_)
    listener->drain([this] {
      if (check::invariant(draining_ > 0, "a listener reports the end of its drain once")) --draining_;
    });
}

void Worker::close() {
  thread_.verify();
  listeners_.clear();
}

bool Worker::drained() const {
  thread_.verify();
  return draining_ == 0 && std::ranges::all_of(listeners_, &WorkerListener::idle);
}

}  // namespace penstock::process
