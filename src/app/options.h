#pragma once

#include "deployment/options.h"
#include "server/api_server.h"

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
  TextOptions text;
  size_t most_sequences = ApiServer::kDefaultSequences;
  double shutdown_seconds = 30;
};

}  // namespace ballast
