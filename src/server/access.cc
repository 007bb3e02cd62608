#include "server/access.h"

#include <arpa/inet.h>
#include <strings.h>

#include <boost/beast/core/detail/base64.hpp>
#include <nlohmann/json.hpp>

#include "base/host.h"
#include "base/log.h"

namespace ballast {
namespace {

bool same_name(const std::string& one, const std::string& other) {
  return strcasecmp(one.c_str(), other.c_str()) == 0;
}

bool is_address(const std::string& host) {
  in6_addr address{};
  return inet_pton(AF_INET, host.c_str(), &address) == 1 || inet_pton(AF_INET6, host.c_str(), &address) == 1;
}

bool is_loopback(const std::string& host) {
  return same_name(host, "localhost") || host == "::1" || (host.starts_with("127.") && is_address(host));
}

std::string without_port(const std::string& authority) {
  if (authority.starts_with('[')) return authority.substr(1, authority.find(']') - 1);
  return authority.substr(0, authority.find(':'));
}

// A web page can reach this server by pointing its own domain name here, but not under any of these.
bool is_own_host(const AccessRules& rules, const std::string& host) {
  if (is_loopback(host)) return true;
  return !is_loopback(rules.host) &&
         (is_address(host) || same_name(host, rules.host) || same_name(host, host_name()));
}

void check_not_foreign(const AccessRules& rules, const HttpRequest& request) {
  if (!request.host.empty() && !is_own_host(rules, without_port(request.host))) {
    throw ApiError(403,
                   fmt::format("a server without an API key does not answer to the Host '{}': call it by "
                               "its address, or start it with --api-key",
                               request.host));
  }
  if (!request.origin.empty() && !same_name(request.origin, "http://" + request.host)) {
    throw ApiError(403, fmt::format("a server without an API key refuses the Origin '{}'", request.origin));
  }
}

// The time this takes depends on the length of what was sent, and not on how much of it is right.
bool is_secret(std::string_view sent, const std::string& secret) {
  volatile size_t difference = sent.size() ^ secret.size();
  for (size_t at = 0; at < sent.size(); ++at) {
    difference = difference | static_cast<unsigned char>(sent[at] ^ secret[at % (secret.size() + 1)]);
  }
  return difference == 0;
}

bool presents(const HttpRequest& request, const std::string& key, std::string_view scheme = "Bearer ") {
  return !key.empty() && strncasecmp(request.authorization.c_str(), scheme.data(), scheme.size()) == 0 &&
         is_secret(std::string_view(request.authorization).substr(scheme.size()), key);
}

bool has_password(const AccessRules& rules) {
  return !rules.admin_user.empty() || !rules.admin_password.empty();
}

bool is_admin(const AccessRules& rules, const HttpRequest& request) {
  if (presents(request, rules.admin_key)) return true;
  namespace base64 = boost::beast::detail::base64;
  const std::string pair = rules.admin_user + ":" + rules.admin_password;
  std::string encoded(base64::encoded_size(pair.size()), '\0');
  base64::encode(encoded.data(), pair.data(), pair.size());
  return has_password(rules) && presents(request, encoded, "Basic ");
}

ApiError missing_key(std::string_view kind) {
  return {401, fmt::format("this route needs the {} key, as 'Authorization: Bearer KEY'", kind), "",
          "invalid_api_key"};
}

}  // namespace

void check_exposure(const AccessRules& rules) {
  if (is_loopback(rules.host) || !rules.api_key.empty() || rules.allow_unauthenticated) return;
  fail("--host {} lets other machines use the model: set --api-key, or pass --allow-unauthenticated",
       printable(rules.host));
}

void check_access(const AccessRules& rules, const HttpRequest& request, Clearance clearance) {
  if (is_admin(rules, request)) return;
  if (rules.api_key.empty()) check_not_foreign(rules, request);
  if (clearance == Clearance::none || (clearance == Clearance::fastdeploy && has_password(rules))) return;
  const bool for_admin = clearance != Clearance::api;
  if (for_admin && !rules.admin_key.empty()) throw missing_key("admin");
  if (for_admin && has_password(rules))
    throw ApiError(401, "this route needs the user and password of --eplb-config, as 'Authorization: Basic'");
  if (!rules.api_key.empty() && !presents(request, rules.api_key)) throw missing_key("API");
  if (for_admin && (!rules.api_key.empty() || !is_loopback(rules.host))) {
    throw ApiError(403, "the admin routes are closed: start the server with --admin-key to use them");
  }
}

void check_credentials(const AccessRules& rules, const HttpRequest& request, const nlohmann::json& user,
                       const nlohmann::json& password) {
  const auto matches = [](const nlohmann::json& sent, const std::string& secret) {
    return sent.is_string() && is_secret(sent.get_ref<const std::string&>(), secret);
  };
  const bool right_user = matches(user, rules.admin_user);
  const bool right_password = matches(password, rules.admin_password);
  if (!is_admin(rules, request) && !(right_user && right_password))
    throw ApiError(401, "'user' or 'passwd' is wrong");
}

}  // namespace ballast
