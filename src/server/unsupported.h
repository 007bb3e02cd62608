#pragma once

#include "server/completion_request.h"
#include "server/fields.h"

namespace ballast {

// Refuses a parameter of OpenAI's, vLLM's or FastDeploy's that would change the result and is not
// implemented.
void refuse_unsupported(Endpoint endpoint, const Fields& fields);

}  // namespace ballast
