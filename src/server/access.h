#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "server/http.h"

namespace ballast {

// Who may call what. An empty key is one that is not set.
struct AccessRules {
  std::string host = "127.0.0.1";  // where the server listens
  std::string api_key;
  std::string admin_key;
  std::string admin_user;  // FastDeploy's way to say the same
  std::string admin_password;
  bool allow_unauthenticated = false;  // --allow-unauthenticated
};

// Throws Error if `rules` would open the model to the network by accident.
void check_exposure(const AccessRules& rules);

// FastDeploy's routes are admin routes whose user and password may come in the body.
enum class Clearance { none, api, admin, fastdeploy };

// Throws a 401 or 403 unless `request` may use a route that needs `clearance`.
void check_access(const AccessRules& rules, const HttpRequest& request, Clearance clearance);

// The second half of that for Clearance::fastdeploy.
void check_credentials(const AccessRules& rules, const HttpRequest& request, const nlohmann::json& user,
                       const nlohmann::json& password);

}  // namespace ballast
