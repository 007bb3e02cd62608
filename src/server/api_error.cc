#include "server/api_error.h"

#include "base/log.h"
#include "server/json_text.h"

namespace ballast {
namespace {

const char* error_type(int status) {
  if (status == 401) return "authentication_error";
  if (status == 403) return "permission_error";
  if (status == 429) return "rate_limit_error";
  return status < 500 ? "invalid_request_error" : "server_error";
}

std::string string_or_null(const std::string& text) { return text.empty() ? "null" : json_string(text); }

}  // namespace

ApiError::ApiError(int status, const std::string& message, std::string parameter, std::string code)
    : Error(message), status_(status), parameter_(std::move(parameter)), code_(std::move(code)) {}

ApiError ApiError::from(const std::exception& exception) {
  if (const auto* error = dynamic_cast<const ApiError*>(&exception)) return *error;
  if (dynamic_cast<const Error*>(&exception) != nullptr) return {400, exception.what()};
  log_error("a request failed: {}", printable(exception.what()));
  return {500, "the server failed to handle the request; its log has the cause"};
}

ApiError ApiError::in_fastdeploy_form() const {
  ApiError error = *this;
  error.fastdeploy_form_ = true;
  return error;
}

std::string ApiError::json() const {
  if (fastdeploy_form_) return fmt::format(R"({{"code":1,"msg":{}}})", json_string(what()));
  return fmt::format(R"({{"error":{{"message":{},"type":"{}","param":{},"code":{}}}}})", json_string(what()),
                     error_type(status_), string_or_null(parameter_), string_or_null(code_));
}

void refuse(const std::string& parameter, const std::string& complaint) {
  throw ApiError(400, fmt::format("'{}' {}", parameter, complaint), parameter);
}

}  // namespace ballast
