#include "server.hpp"

#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <list>
#include <stdexcept>
#include <thread>

#include "io/resp/writer.hpp"

namespace penstock::test {
namespace {

class LoopbackSocket {
 public:
  explicit LoopbackSocket(std::uint16_t port)
      : address_{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}} {}
  LoopbackSocket(const LoopbackSocket&) = delete;
  LoopbackSocket& operator=(const LoopbackSocket&) = delete;
  ~LoopbackSocket() { ::close(descriptor_); }

  /// Keeps the system from giving the port to anyone else. A server that asks for it by number still gets it.
  std::uint16_t reserve() {
    const int on = 1;
    ::setsockopt(descriptor_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    socklen_t size = sizeof address_;
    if (::bind(descriptor_, address(), size) != 0 || ::getsockname(descriptor_, address(), &size) != 0) {
      throw std::runtime_error("no free port");
    }
    return ntohs(address_.sin_port);
  }

  resp::Reply exchange(std::string_view command) {
    if (::connect(descriptor_, address(), sizeof address_) != 0) return resp::Reply::failure("refused");
    ::send(descriptor_, command.data(), command.size(), MSG_NOSIGNAL);
    resp::ReplyReader reader;
    std::array<char, 4096> bytes{};
    for (ssize_t size = 0; (size = ::recv(descriptor_, bytes.data(), bytes.size(), 0)) > 0;) {
      reader.feed({bytes.data(), static_cast<std::size_t>(size)});
      if (auto reply = reader.next()) return *reply;
    }
    return resp::Reply::failure("closed");
  }

 private:
  sockaddr* address() { return reinterpret_cast<sockaddr*>(&address_); }

  int descriptor_ = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  sockaddr_in address_;
};

/// It stays free until this process ends, also while its server is down.
std::uint16_t free_port() {
  static std::list<LoopbackSocket> reserved;
  return reserved.emplace_back(std::uint16_t{0}).reserve();
}

template <class Condition>
void wait_for_server(Condition is_met) {
  for (int tries = 0; !is_met(); ++tries) {
    if (tries == 3000)
      throw std::runtime_error("the test's server did not start: is redis-server installed?");
    std::this_thread::sleep_for(std::chrono::milliseconds{10});
  }
}

}  // namespace

Server::Server(std::vector<std::string> arguments) : arguments_(std::move(arguments)), port_(free_port()) {
  std::string folder = std::filesystem::temp_directory_path() / "penstock-redis-XXXXXX";
  folder_ = ::mkdtemp(folder.data());
  start();
}

Server::~Server() {
  kill();
  std::filesystem::remove_all(folder_);
}

Server& Server::shared() {
  static Server server;
  return server;
}

std::vector<std::string> Server::cluster_arguments() {
  return {"--cluster-enabled", "yes", "--cluster-port", std::to_string(free_port())};
}

Server& Server::shared_cluster() {
  static Server server{cluster_arguments()};
  server.ask({"CLUSTER", "ADDSLOTSRANGE", "0", "16383"});
  wait_for_server([] { return server.ask({"CLUSTER", "INFO"}).text.starts_with("cluster_state:ok"); });
  return server;
}

resp::Reply Server::ask(std::initializer_list<std::string_view> words) const {
  return LoopbackSocket{port_}.exchange(resp::command(words));
}

std::vector<std::string> Server::keys(const std::string& pattern) const {
  std::vector<std::string> names;
  for (const resp::Reply& name : ask({"KEYS", pattern}).elements) names.push_back(name.text);
  return names;
}

std::int64_t Server::script_calls() const {
  constexpr std::string_view label = "cmdstat_evalsha:calls=";
  const std::string info = ask({"INFO", "commandstats"}).text;
  const std::size_t at = info.find(label);
  return at == std::string::npos ? 0 : std::stoll(info.substr(at + label.size()));
}

void Server::freeze() const {
  ::kill(process_, SIGSTOP);
  ::waitpid(process_, nullptr, WUNTRACED);
}

void Server::thaw() const {
  ::kill(process_, SIGCONT);
}

void Server::kill() {
  if (process_ == 0) return;
  ::kill(process_, SIGKILL);
  ::waitpid(std::exchange(process_, 0), nullptr, 0);
}

void Server::start() {
  const char* program = std::getenv("PENSTOCK_REDIS_SERVER");
  std::vector<std::string> words{program != nullptr ? program : "redis-server"};
  words.insert(words.end(), {"--bind", "127.0.0.1", "--port", std::to_string(port_), "--dir", folder_,
                             "--save", "", "--logfile", "log"});
  words.insert(words.end(), arguments_.begin(), arguments_.end());
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  process_ = ::fork();
  if (process_ == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::execvp(argv[0], argv.data());
    ::_exit(127);
  }
  wait_for_server([this] {
    const resp::Reply reply = ask({"PING"});
    return !reply.failed() || reply.code() == "NOAUTH";
  });
}

}  // namespace penstock::test
