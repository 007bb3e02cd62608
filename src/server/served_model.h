#pragma once

#include <string>

#include "server/services.h"
#include "text/model_text.h"

namespace ballast {

class FastDeployView;

// A loaded model, as the routes see it. What it points to must last until ApiServer::stop() has returned.
struct ServedModel {
  std::string name;
  int max_model_len = 0;
  int vocabulary_size = 0;  // the model's, which may differ from the tokenizer's
  const ModelText* text = nullptr;
  Generator* generator = nullptr;
  BalancerControl* balancer = nullptr;   // null for a model without experts
  FastDeployView* fastdeploy = nullptr;  // likewise
};

}  // namespace ballast
