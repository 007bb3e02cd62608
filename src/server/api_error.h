#pragma once

#include <exception>
#include <string>

#include "base/error.h"

namespace ballast {

// A refusal, with the status and the fields of OpenAI's error object.
class ApiError : public Error {
 public:
  ApiError(int status, const std::string& message, std::string parameter = {}, std::string code = {});

  // An Error is the request's fault. Anything else is the server's, and is logged.
  static ApiError from(const std::exception& exception);

  int status() const { return status_; }
  std::string json() const;
  ApiError in_fastdeploy_form() const;

 private:
  int status_;
  std::string parameter_;
  std::string code_;
  bool fastdeploy_form_ = false;
};

// Throws a 400 that reads "'parameter' complaint".
[[noreturn]] void refuse(const std::string& parameter, const std::string& complaint);

}  // namespace ballast
