#pragma once

#include <cstdio>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace ballast {

struct RawReply {
  int status = 0;  // 0 if the server closed the connection instead
  std::string head;
  std::string body;

  nlohmann::json json() const;
  std::string error_message() const;
  // The events of a stream, which must end with [DONE].
  std::vector<nlohmann::json> events() const;
};

// One loopback connection, on which a test decides every byte.
class RawClient {
 public:
  explicit RawClient(int port);

  RawClient& send(const std::string& bytes);
  // Each of `headers` ends with CRLF.
  RawClient& get(const std::string& path, const std::string& headers = "");
  RawClient& post(const std::string& path, const std::string& body, const std::string& headers = "");

  RawReply receive_head();
  RawReply receive();
  bool is_closed_by_server();

 private:
  std::string read_line();
  std::string read_bytes(size_t most);

  std::unique_ptr<FILE, int (*)(FILE*)> stream_;
};

}  // namespace ballast
