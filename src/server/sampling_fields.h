#pragma once

#include "server/fields.h"
#include "server/served_model.h"

namespace ballast {

// How a request's tokens are to be drawn: all of a Generation but its prompt, length and logprobs.
Generation read_sampling_fields(const Fields& fields, const ServedModel& model);

}  // namespace ballast
