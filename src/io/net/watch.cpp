#include "io/net/watch.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <span>
#include <stdexcept>
#include <utility>

#include "io/net/loop_state.hpp"

namespace penstock::net {
namespace {

constexpr unsigned every_event = Watch::readable | Watch::writable | Watch::hangup | Watch::reset;
/// A batch's responses wait until all its requests are read and handled, so this bounds that wait.
constexpr int events_per_batch = 16;
/// Up to this many, sending each response at once is worth more than sending them together.
constexpr int events_in_small_batch = 4;

}  // namespace

Watch::Watch(Loop& loop, const Descriptor& descriptor, Task on_ready)
    : poller_{loop.state().poller.descriptor_},
      number_{descriptor.get()},
      call_{loop.state().ready, std::move(on_ready)} {
  epoll_event event{every_event | EPOLLET, {.ptr = this}};
  if (::epoll_ctl(poller_.get(), EPOLL_CTL_ADD, number_, &event) == 0) return;
  // The kernel is out of watches or memory. Ending the socket lets its owner fail in the usual way.
  ::shutdown(number_, SHUT_RDWR);
  ready_ = every_event;
}

Watch::~Watch() {
  ::epoll_ctl(poller_.get(), EPOLL_CTL_DEL, number_, nullptr);
}

void Watch::record_events(unsigned events) {
  ready_ |= (events & (EPOLLERR | EPOLLHUP)) != 0 ? every_event : events;
  want(wanted_);
}

Poller::Poller(int other) {
  epoll_event event{EPOLLIN, {.ptr = nullptr}};
  if (!descriptor_ || ::epoll_ctl(descriptor_.get(), EPOLL_CTL_ADD, other, &event) != 0) {
    throw std::runtime_error{"cannot start an event loop: " + describe_errno(errno)};
  }
}

Poller::Outcome Poller::wait(Millis longest) {
  std::array<epoll_event, events_per_batch> events;  // NOLINT(*-member-init): the kernel fills it.
  const int count =
      ::epoll_wait(descriptor_.get(), events.data(), events_per_batch, static_cast<int>(longest.count()));
  Outcome outcome{.batch_is_small = count > 1 && count <= events_in_small_batch,
                  .batch_is_full = count == events_per_batch};
  for (const epoll_event& event : std::span{events}.first(std::max(count, 0))) {
    if (event.data.ptr == nullptr) {
      outcome.other_has_work = true;
    } else {
      static_cast<Watch*>(event.data.ptr)->record_events(event.events);
    }
  }
  return outcome;
}

}  // namespace penstock::net
