#pragma once

#include <string>

namespace ballast {

// Who may call what. An empty key is one that is not set.
struct AccessRules {
  std::string host = "127.0.0.1";  // where the server listens
  std::string api_key;
  std::string admin_key;
  bool allow_unauthenticated = false;  // --allow-unauthenticated
};

// Throws Error if `rules` would open the model to the network by accident.
void check_exposure(const AccessRules& rules);

}  // namespace ballast
