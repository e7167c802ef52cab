// Makes a server on 127.0.0.1 seem distant: benchmark_relay SERVER_PORT.
//
// Each reply comes 30 ms late, and each connection moves 20 MB/s. The bytes pass from socket to
// socket inside the kernel, so that the relay takes little processor time from what is measured.
// It is driven like a worker, though its commands give numbers that are not seconds.

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <csignal>
#include <mutex>
#include <optional>
#include <utility>

#include "worker.h"

namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kReplyDelay{30};
constexpr std::chrono::nanoseconds kTimePerByte{50};
// How much of a late wake-up a connection may make up for.
constexpr std::chrono::milliseconds kSlack{5};
constexpr int kPieceBytes = 256 << 10;

// When requests began and were answered. Thread-safe.
class RequestLog {
 public:
  // The client has sent bytes on this connection.
  void asked(int connection) {
    const std::lock_guard lock(mutex_);
    unanswered_.emplace(connection, Clock::now());
  }

  // When the client began the request, if this is the start of the reply to one.
  std::optional<Clock::time_point> take_unanswered(int connection) {
    const std::lock_guard lock(mutex_);
    const auto found = unanswered_.extract(connection);
    return found ? std::optional(found.mapped()) : std::nullopt;
  }

  void answered(Clock::time_point asked_at) {
    const std::lock_guard lock(mutex_);
    if (asked_at < end_of_chain_) return;
    end_of_chain_ = Clock::now();
    ++chain_;
  }

  // The longest chain, since the last call, of requests that each began after the one before had
  // been answered.
  int take_chain() {
    const std::lock_guard lock(mutex_);
    end_of_chain_ = Clock::now();
    return std::exchange(chain_, 0);
  }

 private:
  std::mutex mutex_;
  std::map<int, Clock::time_point> unanswered_;
  Clock::time_point end_of_chain_;
  int chain_ = 0;
};

// Copies one direction of a connection until it ends, and calls `on_bytes` before each piece.
void forward(int from, int to, const std::function<void()>& on_bytes) {
  const int on = 1;
  setsockopt(to, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  int ends[2];
  bench::require(pipe(ends) == 0, "the relay cannot make a pipe");
  fcntl(ends[0], F_SETPIPE_SZ, kPieceBytes);
  Clock::time_point due;
  for (ssize_t left = 0; (left = splice(from, nullptr, ends[1], nullptr, kPieceBytes, 0)) > 0;) {
    on_bytes();
    due = std::max(due, Clock::now() - kSlack) + left * kTimePerByte;
    std::this_thread::sleep_until(due);
    for (ssize_t sent = 1; left > 0 && sent > 0; left -= sent) {
      sent = splice(ends[0], nullptr, to, nullptr, static_cast<size_t>(left), 0);
    }
    if (left > 0) break;
  }
  shutdown(to, SHUT_RDWR);
  close(ends[0]);
  close(ends[1]);
}

sockaddr_in loopback(int port) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  address.sin_port = htons(static_cast<uint16_t>(port));
  return address;
}

void relay(int client, int server_port, RequestLog& log) {
  const int server = socket(AF_INET, SOCK_STREAM, 0);
  const sockaddr_in address = loopback(server_port);
  bench::require(connect(server, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0,
                 "the relay cannot reach the server");
  std::thread requests(forward, client, server, [&] { log.asked(client); });
  forward(server, client, [&] {
    if (const auto asked_at = log.take_unanswered(client)) {
      std::this_thread::sleep_for(kReplyDelay);
      log.answered(*asked_at);
    }
  });
  requests.join();
  log.take_unanswered(client);
  close(server);
  close(client);
}

}  // namespace

int main(int argc, char** argv) {
  bench::require(argc == 2, "run me through scripts/benchmark");
  const int server_port = std::stoi(argv[1]);
  std::signal(SIGPIPE, SIG_IGN);

  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address = loopback(0);
  socklen_t size = sizeof address;
  auto* const name = reinterpret_cast<sockaddr*>(&address);
  bench::require(bind(listener, name, size) == 0 && listen(listener, SOMAXCONN) == 0 &&
                     getsockname(listener, name, &size) == 0,
                 "the relay cannot listen");
  RequestLog log;
  std::thread([&] {
    while (true) {
      const int client = accept(listener, nullptr, nullptr);
      bench::require(client >= 0, "the relay cannot accept a connection");
      std::thread(relay, client, server_port, std::ref(log)).detach();
    }
  }).detach();

  // The other threads still use `log`, so it must not be destroyed.
  std::_Exit(bench::serve({
      {"port", [&](auto&) { return ntohs(address.sin_port); }},
      {"chain", [&](auto&) { return log.take_chain(); }},
  }));
}
