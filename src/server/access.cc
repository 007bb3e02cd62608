#include "server/access.h"

#include <arpa/inet.h>
#include <strings.h>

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
bool presents(const HttpRequest& request, const std::string& key) {
  constexpr std::string_view kScheme = "Bearer ";
  if (key.empty() || strncasecmp(request.authorization.c_str(), kScheme.data(), kScheme.size()) != 0) {
    return false;
  }
  const std::string_view sent = std::string_view(request.authorization).substr(kScheme.size());
  volatile size_t difference = sent.size() ^ key.size();
  for (size_t at = 0; at < sent.size(); ++at) {
    difference = difference | static_cast<unsigned char>(sent[at] ^ key[at % key.size()]);
  }
  return difference == 0;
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
  if (presents(request, rules.admin_key)) return;
  if (rules.api_key.empty()) check_not_foreign(rules, request);
  if (clearance == Clearance::none) return;
  if (clearance == Clearance::admin && !rules.admin_key.empty()) throw missing_key("admin");
  if (!rules.api_key.empty() && !presents(request, rules.api_key)) throw missing_key("API");
  if (clearance == Clearance::admin && (!rules.api_key.empty() || !is_loopback(rules.host))) {
    throw ApiError(403, "the admin routes are closed: start the server with --admin-key to use them");
  }
}

}  // namespace ballast
