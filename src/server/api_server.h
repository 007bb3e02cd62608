#pragma once

#include <memory>
#include <string>

#include "server/access.h"
#include "server/served_model.h"

namespace ballast {

// The HTTP API, on threads of its own.
class ApiServer {
 public:
  static constexpr size_t kDefaultSequences = 8192;

  // Calls check_exposure(), listens, and answers 503 until attach().
  ApiServer(const AccessRules& access, const std::vector<Port>& ports,
            size_t most_sequences = kDefaultSequences);
  ~ApiServer();

  // The first.
  int port() const;
  // Such as "http://127.0.0.1:8000": where a client on this host connects.
  std::string url() const;

  void watch(const Generator& generator);
  void attach(ServedModel model);

  // Refuses new requests, and returns whether those that had begun have all been answered.
  bool drain();
  // Ends open requests with an error and cancels their generations. Callbacks that come later are ignored.
  // Destroy the generator after this and before the server: its callbacks free their grammars through it.
  void stop();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace ballast
