#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>

namespace ballast {

// A blocking client of a running server. Each call has its own connection, so threads may share a client.
// A failure, or an error that the server reports, is thrown as Error.
class ApiClient {
 public:
  // `url` is like "http://127.0.0.1:8000", with or without "/v1". Paths start at the root: "/v1/models".
  explicit ApiClient(const std::string& url, std::string api_key = {});

  nlohmann::json get(const std::string& path) const;
  nlohmann::json post(const std::string& path, const nlohmann::json& body) const;

  // Posts `body` with "stream": true, and passes on each event as it arrives.
  void stream(const std::string& path, nlohmann::json body,
              const std::function<void(const nlohmann::json& event)>& on_event) const;

 private:
  std::string url_;
  std::string api_key_;
};

}  // namespace ballast
