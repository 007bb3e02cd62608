#include "cluster/rank_group.h"

#include <fcntl.h>

#include <deque>
#include <filesystem>
#include <map>
#include <thread>

#include "cluster/shared_memory_exchange.h"
#include "cluster/sockets.h"

namespace ballast {
namespace {

// Binds to a socket file and deletes it at once. Only those who inherit the returned descriptor can connect,
// and no file is left however the server ends.
Descriptor bind_privately(zmq::socket_t& socket) {
  std::error_code error;
  std::string folder = std::filesystem::temp_directory_path(error) / "ballast-XXXXXX";
  if (error) fail("cannot use the folder for temporary files, which TMPDIR sets: {}", error.message());
  if (mkdtemp(folder.data()) == nullptr) fail_with_errno("cannot create a folder like {:?}", folder);
  // By way of a descriptor, because a socket's path must be short and TMPDIR need not be.
  const Descriptor opened(open(folder.c_str(), O_PATH | O_CLOEXEC), "cannot open the ranks' folder");
  const std::string path = fmt::format("/proc/self/fd/{}/ranks", opened.get());
  socket.bind("ipc://" + path);
  Descriptor file(open(path.c_str(), O_PATH | O_CLOEXEC), "cannot open the ranks' socket");
  std::filesystem::remove_all(folder);
  return file;
}

}  // namespace

class RankGroup::Parts {
 public:
  explicit Parts(const Launch& launch)
      : ranks_(count_ranks_on(launch.hosts)),
        heartbeat_(launch.timeouts.heartbeat()),
        watchdog_(launch.in_threads ? 0 : ranks_, launch.timeouts) {}

  void start(const Launch& launch) {
    RankAddress address{.timeouts = launch.timeouts};
    if (!launch.call_back_to.empty()) return start_under_mpirun(launch, address);
    shared_memory_ = SharedMemoryExchange::create_memory();
    address.shared_memory = shared_memory_.get();
    launch.in_threads ? start_threads(launch.in_threads, address) : start_processes(address);
  }

  ~Parts() {
    context_->shutdown();
    if (threads_.size() > 1) SharedMemoryExchange::close(shared_memory_.get(), ranks_);
    for (const ChildProcess& process : processes_) process.ask_to_end();
    socket_.close();
  }

  std::optional<Loss> relay(Mailbox& mailbox, const Listener& listener) {
    std::vector<zmq::pollitem_t> watched;
    for (const ChildProcess& process : processes_)
      watched.push_back({nullptr, process.lifeline(), ZMQ_POLLIN, 0});
    watched.push_back({socket_.handle(), 0, ZMQ_POLLIN, 0});
    watched.push_back({nullptr, mailbox.bell(), ZMQ_POLLIN, 0});
    if (monitor_) watched.push_back(monitor_->poll_item());
    const auto wait = std::chrono::ceil<std::chrono::milliseconds>(next_tick_ - Clock::now());
    despite_signals([&] { return zmq::poll(watched, std::max(wait, {})); });

    if (auto loss = pass_on_reports(listener)) return loss;
    deliver(mailbox);
    if (auto loss = find_ended(watched)) return loss;
    if (Clock::now() < next_tick_) return {};
    next_tick_ = Clock::now() + heartbeat_;
    return watchdog_.tick();
  }

  const Watchdog& watchdog() const { return watchdog_; }

 private:
  void start_threads(const RankMain& rank_main, RankAddress address) {
    address.endpoint = "inproc://ranks";
    address.context = context_;
    socket_.bind(address.endpoint);
    for (int rank = 0; rank < ranks_; ++rank) {
      address.rank = static_cast<RankId>(rank);
      threads_.emplace_back(rank_main, address);
    }
  }

  void start_processes(RankAddress address) {
    const Descriptor socket_file = bind_privately(socket_);
    address.endpoint = fmt::format("ipc:///proc/self/fd/{}", socket_file.get());
    for (int rank = 0; rank < ranks_; ++rank) {
      address.rank = static_cast<RankId>(rank);
      processes_.emplace_back(local_rank(address, socket_file.get()));
    }
  }

  void start_under_mpirun(const Launch& launch, RankAddress address) {
    address.key = require_fresh_key(socket_);
    monitor_.emplace(*context_, socket_, ZMQ_EVENT_DISCONNECTED);
    try {
      socket_.bind(fmt::format("tcp://{}:*", launch.call_back_to));
    } catch (const zmq::error_t& error) {
      fail("cannot listen for the ranks on {}: {}", launch.call_back_to, error.what());
    }
    address.endpoint = socket_.get(zmq::sockopt::last_endpoint);
    processes_.emplace_back(ranks_under_mpirun(address, launch.hosts));
  }

  std::optional<Loss> pass_on_reports(const Listener& listener) {
    // No more at a time than lets commands and ticks have their turn.
    constexpr int kMostReports = 4096;
    zmq::message_t sender;
    zmq::message_t body;
    for (int count = 0; count < kMostReports && receive_part(socket_, sender) && receive_part(socket_, body);
         ++count) {
      const auto rank = static_cast<RankId>(std::stoi(sender.to_string()));
      Report report = decode_report(body.to_string_view());
      if (const auto* pulse = std::get_if<Pulse::Reading>(&report)) {
        watchdog_.heard(rank, *pulse);
        continue;
      }
      if (const auto* failed = std::get_if<report::Failed>(&report)) return Loss{rank, failed->reason};
      if (std::holds_alternative<report::Hello>(report) && monitor_) {
        // A stranger may have come and gone with the same descriptor.
        if (auto loss = find_disconnected()) return loss;
        connections_[body.get(ZMQ_SRCFD)] = rank;
      }
      if (std::holds_alternative<report::Ready>(report) && threads_.empty()) watchdog_.loaded(rank);
      listener(rank, report);
    }
    return {};
  }

  void deliver(Mailbox& mailbox) {
    for (const Mailbox::Letter& letter : mailbox.take()) {
      for (int rank = 0; rank < ranks_; ++rank) {
        if (letter.rank && *letter.rank != static_cast<RankId>(rank)) continue;
        despite_signals(
            [&] { return socket_.send(zmq::message_t(std::to_string(rank)), zmq::send_flags::sndmore); });
        despite_signals([&] { return socket_.send(zmq::buffer(letter.bytes)); });
      }
    }
  }

  std::optional<Loss> find_disconnected() {
    while (const auto event = monitor_ ? monitor_->next() : std::nullopt) {
      const auto found = connections_.find(event->descriptor);
      if (found != connections_.end()) return Loss{found->second, "its connection has closed"};
    }
    return {};
  }

  std::optional<Loss> find_ended(std::span<const zmq::pollitem_t> lifelines) {
    if (auto loss = find_disconnected()) return loss;
    for (size_t number = 0; number < processes_.size(); ++number) {
      if (lifelines[number].revents == 0 || !processes_[number].has_ended()) continue;
      const std::string end = processes_[number].reap();
      return monitor_ ? Loss{{}, "mpirun " + end} : Loss{static_cast<RankId>(number), end};
    }
    return {};
  }

  int ranks_;
  std::chrono::milliseconds heartbeat_;
  Watchdog watchdog_;
  Clock::time_point next_tick_;
  std::shared_ptr<zmq::context_t> context_ = std::make_shared<zmq::context_t>();
  zmq::socket_t socket_ = open_socket(*context_, zmq::socket_type::router);
  std::optional<SocketMonitor> monitor_;  // under mpirun
  std::map<int, RankId> connections_;     // by descriptor
  Descriptor shared_memory_;
  std::vector<std::jthread> threads_;
  std::deque<ChildProcess> processes_;
};

RankGroup::RankGroup(const Launch& launch) : parts_(std::make_unique<Parts>(launch)) {
  parts_->start(launch);
}

RankGroup::~RankGroup() = default;

std::optional<Loss> RankGroup::relay(Mailbox& mailbox, const Listener& listener) {
  return parts_->relay(mailbox, listener);
}

bool RankGroup::is_silent(RankId rank) const { return parts_->watchdog().is_silent(rank); }

}  // namespace ballast
