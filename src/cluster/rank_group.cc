#include "cluster/rank_group.h"

#include <fcntl.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <deque>
#include <filesystem>

#include "base/clock.h"
#include "cluster/heartbeat.h"
#include "cluster/rank_process.h"
#include "cluster/shared_memory_exchange.h"
#include "cluster/sockets.h"

namespace ballast {
namespace {

// Binds to a socket file and deletes it at once. Only those who inherit the returned descriptor can connect,
// and no file is left however the server ends.
Descriptor bind_privately(zmq::socket_t& socket) {
  std::string folder = std::filesystem::temp_directory_path() / "ballast-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) fail_with_errno("cannot create a folder like {:?}", folder);
  // By way of a descriptor, because a socket's path must be short and TMPDIR need not be.
  const Descriptor opened(open(folder.c_str(), O_PATH | O_CLOEXEC), "cannot open the ranks' folder");
  const std::string path = fmt::format("/proc/self/fd/{}/ranks", opened.get());
  socket.bind("ipc://" + path);
  Descriptor file(open(path.c_str(), O_PATH | O_CLOEXEC), "cannot open the ranks' socket");
  std::filesystem::remove_all(folder);
  return file;
}

// Counts the heartbeats that each rank has missed. It goes by this process's own ticks, so that a pause of
// the whole machine, or of the whole server, loses no rank.
class SilenceWatch {
 public:
  static constexpr int kMostMissed = 10;

  explicit SilenceWatch(size_t ranks) : missed_(ranks, -kStartingTicks) {}

  void heard(RankId rank) {
    if (index(rank) < missed_.size()) missed_[index(rank)] = 0;
  }

  std::optional<RankId> find_silent() {
    if (Clock::now() < next_tick_) return {};
    next_tick_ = Clock::now() + kHeartbeatInterval;
    for (int& count : missed_) ++count;
    const auto found = std::ranges::find(missed_, kMostMissed + 1);
    return found == missed_.end() ? std::nullopt
                                  : std::optional(static_cast<RankId>(found - missed_.begin()));
  }

 private:
  static constexpr int kStartingTicks = 120;

  std::vector<int> missed_;
  Clock::time_point next_tick_;
};

// An empty message is a heartbeat.
void pass_on_reports(zmq::socket_t& socket, SilenceWatch& watch, const RankGroup::Listener& listener) {
  zmq::message_t sender;
  zmq::message_t body;
  const auto receive = [&](zmq::message_t& part) {
    return despite_signals([&] { return socket.recv(part, zmq::recv_flags::dontwait); });
  };
  while (receive(sender) && receive(body)) {
    const auto rank = static_cast<RankId>(std::stoi(sender.to_string()));
    watch.heard(rank);
    if (body.empty()) continue;
    Report report = decode_report(body.to_string_view());
    listener(rank, report);
  }
}

}  // namespace

RankGroup::RankGroup(int ranks)
    : ranks_(ranks), wakeup_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "cannot create an event descriptor") {}

void RankGroup::start(RankMain rank_main, Listener listener) {
  thread_ = std::jthread([this, rank_main, listener = std::move(listener)](const std::stop_token& stop) {
    try {
      const auto while_current = [&](RankId rank, Report& report) {
        if (!restarting_) listener(rank, report);
      };
      while (!stop.stop_requested()) {
        supervise(stop, rank_main, while_current);
        restarting_ = false;
        const std::scoped_lock lock(mutex_);
        outbox_.clear();
      }
    } catch (const std::exception& error) {
      Report failure = report::Failed{error.what(), true};
      listener(RankId{}, failure);
    }
  });
}

void RankGroup::stop() {
  if (!thread_.joinable()) return;
  thread_.request_stop();
  eventfd_write(wakeup_.get(), 1);
  thread_.join();
}

void RankGroup::post(Letter letter) {
  {
    const std::scoped_lock lock(mutex_);
    outbox_.push_back(std::move(letter));
  }
  eventfd_write(wakeup_.get(), 1);
}

void RankGroup::deliver(zmq::socket_t& socket) {
  eventfd_t posted = 0;
  eventfd_read(wakeup_.get(), &posted);
  std::unique_lock lock(mutex_);
  const std::vector<Letter> letters = std::exchange(outbox_, {});
  lock.unlock();
  for (const Letter& letter : letters) {
    for (int rank = 0; rank < ranks_; ++rank) {
      if (letter.rank && *letter.rank != static_cast<RankId>(rank)) continue;
      despite_signals(
          [&] { return socket.send(zmq::message_t(std::to_string(rank)), zmq::send_flags::sndmore); });
      despite_signals([&] { return socket.send(zmq::buffer(letter.bytes)); });
    }
  }
}

void RankGroup::supervise(const std::stop_token& stop, RankMain rank_main, const Listener& listener) {
  const auto context = std::make_shared<zmq::context_t>();
  zmq::socket_t socket = open_socket(*context, zmq::socket_type::router);
  const Descriptor shared_memory = SharedMemoryExchange::create_memory();
  std::vector<zmq::pollitem_t> watched{{socket.handle(), 0, ZMQ_POLLIN, 0},
                                       {nullptr, wakeup_.get(), ZMQ_POLLIN, 0}};
  const size_t first_lifeline = watched.size();

  std::jthread only_rank;
  std::deque<RankProcess> processes;
  if (ranks_ == 1) {
    const RankAddress address{RankId{}, "inproc://rank", shared_memory.get(), context};
    socket.bind(address.endpoint);
    only_rank = std::jthread(rank_main, address);
  } else {
    const Descriptor socket_file = bind_privately(socket);
    for (int rank = 0; rank < ranks_; ++rank) {
      processes.emplace_back(static_cast<RankId>(rank), socket_file.get(), shared_memory.get());
      watched.push_back({nullptr, processes.back().lifeline(), ZMQ_POLLIN, 0});
    }
  }

  SilenceWatch watch(processes.size());
  while (!stop.stop_requested() && !restarting_) {
    despite_signals([&] { return zmq::poll(watched, kHeartbeatInterval); });
    pass_on_reports(socket, watch, listener);
    if (const std::optional<RankId> silent = watch.find_silent()) {
      Report failure = report::Failed{
          fmt::format("silent for {} s", (SilenceWatch::kMostMissed * kHeartbeatInterval).count() / 1000)};
      listener(*silent, failure);
    }
    deliver(socket);
    for (size_t rank = 0; rank < processes.size(); ++rank) {
      zmq::pollitem_t& lifeline = watched[first_lifeline + rank];
      if (lifeline.revents == 0) continue;
      lifeline.fd = -1;
      Report failure = report::Failed{processes[rank].reap()};
      listener(static_cast<RankId>(rank), failure);
    }
  }

  context->shutdown();
  for (const RankProcess& process : processes) process.kill();
}

}  // namespace ballast
