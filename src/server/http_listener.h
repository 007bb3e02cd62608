#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "server/http.h"

namespace ballast {

// Serves HTTP/1.1 on one I/O thread of its own.
class HttpListener {
 public:
  // A client that takes longer than `patience` over a head, a body or a stalled reply is dropped.
  HttpListener(const std::string& host, const Port& port, HttpHandler& handler,
               std::chrono::milliseconds patience);
  ~HttpListener();

  int port() const;
  // The address at which a client on this host reaches it.
  std::string url() const;

  // Whether no request is being read, worked on or answered.
  bool is_idle() const;
  // Fails the open replies, closes every socket and ends the thread.
  void stop();

 private:
  class Acceptor;
  std::unique_ptr<Acceptor> acceptor_;
};

}  // namespace ballast
