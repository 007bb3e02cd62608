#pragma once

#include "deployment/options.h"
#include "server/access.h"
#include "server/http.h"

namespace ballast {

// What --eplb-config says for FastDeploy's routes.
struct FastDeployOptions {
  std::string user;
  std::string password;
  size_t most_ips_bytes = 1024;
  std::string tables_folder;
};

struct ServeOptions {
  EngineOptions engine;
  FastDeployOptions fastdeploy;
  AccessRules access;
  std::vector<Port> ports{{8000}};
  std::string served_model_name;
  std::string chat_template_file;
};

}  // namespace ballast
