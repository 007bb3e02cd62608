#pragma once

#include <string>

#include "server/http.h"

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

enum class Clearance { none, api, admin };

// Throws a 401 or 403 unless `request` may use a route that needs `clearance`.
void check_access(const AccessRules& rules, const HttpRequest& request, Clearance clearance);

}  // namespace ballast
