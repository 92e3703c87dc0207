#include "server/upgrade/successor.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <stdexcept>
#include <thread>
#include <utility>

#include "base/files/file.hpp"
#include "base/log/log.hpp"
#include "base/text/ascii.hpp"
#include "server/upgrade/inheritance.hpp"

namespace penstock::upgrade {
namespace {

std::vector<std::string> own_arguments() {
  const std::string all = files::File{"/proc/self/cmdline", O_RDONLY}.read();
  std::vector<std::string> arguments;
  for (std::string_view rest = all; !rest.empty();) arguments.emplace_back(text::take_until(rest, '\0'));
  return arguments;
}

std::vector<std::string> environment_passing(const std::vector<int>& descriptors) {
  const std::string prefix = fmt::format("{}=", inherited_variable);
  std::vector<std::string> variables{fmt::format("{}{}", prefix, fmt::join(descriptors, ","))};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!std::string_view{*entry}.starts_with(prefix)) variables.emplace_back(*entry);
  }
  return variables;
}

std::vector<char*> null_terminated(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  for (std::size_t i = 0; i < texts.size(); ++i) pointers[i] = texts[i].data();
  return pointers;
}

pid_t start_again(const std::vector<int>& descriptors) {
  // This is the path as it was given, so a link that now points to another release is followed.
  const auto* path = reinterpret_cast<const char*>(::getauxval(AT_EXECFN));  // NOLINT(*-int-to-ptr)
  std::vector<std::string> arguments = own_arguments();
  std::vector<std::string> environment = environment_passing(descriptors);
  const std::vector<char*> argv = null_terminated(arguments);
  const std::vector<char*> envp = null_terminated(environment);

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  // A descriptor that is duplicated onto itself stays open in the new program.
  for (const int number : descriptors) ::posix_spawn_file_actions_adddup2(&actions, number, number);
  pid_t pid = 0;
  const int error = ::posix_spawn(&pid, path, &actions, nullptr, argv.data(), envp.data());
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    throw std::runtime_error{fmt::format("cannot run {}: {}", path, net::describe_errno(error))};
  return pid;
}

}  // namespace

Successor::Successor(net::Loop& loop, std::vector<int> sockets, const net::Task& on_news)
    : timeout_(loop, [this] { channel_->close(); }) {
  if (::getpid() == 1) throw std::runtime_error{"this is process 1, whose end would stop the container"};
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    files::throw_errno("create", "a socket pair");
  channel_.emplace(net::Descriptor{ends[0]});
  const net::Descriptor theirs{ends[1]};
  sockets.push_back(theirs.get());
  sockets.push_back(counts_.descriptor().get());
  pid_ = start_again(sockets);

  watch_.emplace(loop, channel_->descriptor(), [this, on_news] {
    if (watch_->ready() == 0) return;
    watch_->want(0);
    has_news_ = true;
    on_news();
  });
  watch_->want(net::Watch::readable);
  timeout_.start(patience);
}

Successor::~Successor() {
  abandon();
}

void Successor::abandon() {
  if (!std::exchange(must_kill_, false)) return;
  channel_->close();
  // A process that is failing gets a moment to say why.
  for (int turn = 0; turn < 100; ++turn) {
    if (::waitpid(pid_, nullptr, WNOHANG) != 0) return;
    std::this_thread::sleep_for(std::chrono::milliseconds{10});
  }
  ::kill(pid_, SIGKILL);
  while (::waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

void Successor::check_terms(const std::string& ours) {
  timeout_.stop();
  watch_.reset();
  const auto theirs = channel_->receive();
  if (!theirs) throw std::runtime_error{"the new process ended, or was not ready within a minute"};
  if (*theirs == ours) return;
  throw std::runtime_error{fmt::format("only a restart can go from {} to {}", ours, *theirs)};
}

void Successor::hand_over(bool with_data_dir) {
  if (!channel_->send(with_data_dir ? message::take_all : message::take_over) ||
      channel_->receive() != message::serving) {
    throw std::runtime_error{"the new process ended, or did not take over within a minute"};
  }
  must_kill_ = false;
}

engine::Completion Successor::decide(engine::StoreRequest& request, core::Instant now) {
  return forward(store::handover::Operation::decide, request, now);
}

engine::Completion Successor::settle(engine::StoreRequest& request, core::Instant now) {
  return forward(store::handover::Operation::settle, request, now);
}

engine::Completion Successor::forward(store::handover::Operation operation, engine::StoreRequest& request,
                                      core::Instant now) {
  const auto result = ask(store::handover::write_request(operation, request, now));
  if (!result || !store::handover::read_result(*result, request)) request.unavailable = true;
  return engine::Completion::done;
}

void Successor::keep(store::handover::Hold hold) {
  ask(store::handover::write_hold(hold));
}

std::optional<store::handover::Hold> Successor::take(const std::string& id) {
  const auto result = ask(static_cast<char>(store::handover::Operation::take_hold) + id);
  if (!result || result->empty()) return std::nullopt;
  return store::handover::read_hold(*result);
}

void Successor::keep_ban(const std::string& ban) {
  ask(static_cast<char>(store::handover::Operation::keep_ban) + ban);
}

void Successor::report_holds_passed() {
  ask(std::string(1, static_cast<char>(store::handover::Operation::holds_passed)));
}

// This blocks a worker, but one that has only its last few requests.
std::optional<std::string> Successor::ask(std::string_view message) {
  const std::lock_guard lock{mutex_};
  auto result = channel_->send(message) ? channel_->receive() : std::nullopt;
  if (!result && !std::exchange(is_lost_, true))
    log::error("the new process is gone, so the requests still in flight here keep what they held");
  return result;
}

}  // namespace penstock::upgrade
