// Open-loop HTTP load: requests arrive at random, whether or not earlier ones have been answered.
//
//   random_arrivals PORT...
//
// Each line of input, "RATE TURNS", runs a round. The loopback servers take TURNS turns of 50 ms each, at
// RATE requests a second, and all get the same arrivals. A line of JSON then gives each server's figures in
// microseconds. Latency counts from when a request was due, so a stall delays every request behind it.
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <deque>
#include <exception>
#include <iostream>
#include <random>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr Seconds turn_length{0.05};
constexpr Seconds response_timeout{10};
constexpr unsigned connection_count = 64;
constexpr unsigned key_count = 5000;

template <class Result>
Result checked(Result result) {
  if (result < 0) throw std::system_error{errno, std::generic_category()};
  return result;
}

int connect_to(const char* port) {
  const sockaddr_in address{
      AF_INET, htons(static_cast<std::uint16_t>(std::stoi(port))), {htonl(INADDR_LOOPBACK)}, {}};
  const int descriptor = checked(socket(AF_INET, SOCK_STREAM, 0));
  const int on = 1;
  checked(setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on));
  checked(connect(descriptor, reinterpret_cast<const sockaddr*>(&address), sizeof address));
  return descriptor;
}

/// The times of a Poisson process within one turn, from its start.
std::vector<Seconds> arrivals_of_turn(double rate, std::mt19937& random) {
  std::exponential_distribution<double> gap{rate};
  std::vector<Seconds> times;
  for (Seconds at{gap(random)}; at < turn_length; at += Seconds{gap(random)}) times.push_back(at);
  return times;
}

/// Whether `response` is whole. Throws unless it is a 200. The upstream's body is always "ok".
bool is_whole(std::string_view response) {
  if (response.find("\r\n\r\n") == std::string_view::npos) return false;
  if (!response.starts_with("HTTP/1.1 200"))
    throw std::runtime_error{"not admitted: " + std::string{response}};
  return response.ends_with("\r\n\r\nok");
}

double percentile_micros(std::vector<Seconds>& times, std::size_t percent) {
  std::ranges::sort(times);
  return times.at(times.size() * percent / 100).count() * 1e6;
}

/// The kept connections to one server, and the times measured on them.
class Target {
 public:
  explicit Target(const char* port) {
    for (unsigned index = 0; index < connection_count; ++index) {
      connections_[index].descriptor = connect_to(port);
      epoll_event event{EPOLLIN, {.u32 = index}};
      checked(epoll_ctl(poller_, EPOLL_CTL_ADD, connections_[index].descriptor, &event));
      idle_.push_back(index);
    }
  }

  /// Returns once every request is answered. It polls, because a sleep would end tens of microseconds late.
  void take_turn(std::span<const Seconds> arrivals) {
    start_ = Clock::now();
    while (!arrivals.empty() || idle_.size() < connection_count) {
      const Seconds now = elapsed();
      if (now > response_timeout) throw std::runtime_error{"a request was never answered"};
      if (!arrivals.empty() && arrivals.front() <= now && !idle_.empty()) {
        send_request(arrivals.front());
        arrivals = arrivals.subspan(1);
      }
      read_responses();
      sched_yield();  // Even at idle priority, it could keep the upstream waiting until the next tick.
    }
  }

  /// Prints the figures since the last call. `late` is the median time from when a request was due to its
  /// send.
  void report() {
    std::cout << R"({"requests":)" << latencies_.size() << R"(,"p50":)" << percentile_micros(latencies_, 50)
              << R"(,"p99":)" << percentile_micros(latencies_, 99) << R"(,"late":)"
              << percentile_micros(send_delays_, 50) << '}';
    latencies_.clear();
    send_delays_.clear();
  }

 private:
  struct Connection {
    int descriptor = -1;
    Seconds due{};
    std::string response;
  };

  Seconds elapsed() const { return Clock::now() - start_; }

  void send_request(Seconds due) {
    Connection& connection = connections_[idle_.front()];
    idle_.pop_front();
    connection.due = due;
    const std::string request = "GET / HTTP/1.1\r\nHost: localhost\r\nX-Key: client-" +
                                std::to_string(sent_++ % key_count) + "\r\n\r\n";
    send_delays_.push_back(elapsed() - due);
    checked(send(connection.descriptor, request.data(), request.size(), MSG_NOSIGNAL));
  }

  void read_responses() {
    const int count = std::max(epoll_wait(poller_, events_.data(), connection_count, 0), 0);
    for (const epoll_event& event : std::span{events_}.first(count)) {
      const unsigned index = event.data.u32;
      Connection& connection = connections_[index];
      const ssize_t size = checked(recv(connection.descriptor, buffer_.data(), buffer_.size(), 0));
      if (size == 0) throw std::runtime_error{"a server closed a connection"};
      connection.response.append(buffer_.data(), size);
      if (!is_whole(connection.response)) continue;
      latencies_.push_back(elapsed() - connection.due);
      connection.response.clear();
      idle_.push_back(index);
    }
  }

  int poller_ = checked(epoll_create1(0));
  std::array<Connection, connection_count> connections_;
  std::array<epoll_event, connection_count> events_{};
  std::array<char, 4096> buffer_{};
  std::deque<unsigned> idle_;
  Clock::time_point start_;
  unsigned sent_ = 0;
  std::vector<Seconds> latencies_;
  std::vector<Seconds> send_delays_;
};

void run_rounds(std::span<char*> ports) {
  std::vector<Target> targets{ports.begin(), ports.end()};
  // The upstream shares this core, and must get it as soon as it has work.
  const sched_param priority{};
  checked(sched_setscheduler(0, SCHED_IDLE, &priority));
  std::mt19937 random{std::random_device{}()};
  std::size_t first = 0;  // Moves on with each turn, so that no server always starts a round.
  double rate = 0;
  for (std::size_t turns = 0; std::cin >> rate >> turns;) {
    for (std::size_t turn = 0; turn < turns; ++turn) {
      const std::vector<Seconds> arrivals = arrivals_of_turn(rate, random);
      for (std::size_t i = 0; i < targets.size(); ++i)
        targets[(first + i) % targets.size()].take_turn(arrivals);
      ++first;
    }
    for (Target& target : targets) {
      std::cout << (&target == targets.data() ? '[' : ',');
      target.report();
    }
    std::cout << "]\n" << std::flush;
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc < 2) throw std::runtime_error{"usage: random_arrivals PORT..."};
    run_rounds({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
