#include "server/raw_client.h"

#include <arpa/inet.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "base/error.h"

namespace ballast {

nlohmann::json RawReply::json() const { return nlohmann::json::parse(body); }

std::string RawReply::error_message() const { return json()["error"]["message"]; }

std::vector<nlohmann::json> RawReply::events() const {
  std::vector<nlohmann::json> events;
  std::string_view rest = body;
  while (rest.starts_with("data: {")) {
    const size_t end = rest.find("\n\n");
    events.push_back(nlohmann::json::parse(rest.substr(0, end).substr(rest.find('{'))));
    rest.remove_prefix(end + 2);
  }
  EXPECT_EQ(rest, "data: [DONE]\n\n");
  return events;
}

RawClient::RawClient(int port) : stream_(fdopen(socket(AF_INET, SOCK_STREAM, 0), "r"), fclose) {
  const sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  if (connect(fileno(stream_.get()), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    fail_with_errno("cannot connect");
  }
}

RawClient& RawClient::send(const std::string& bytes) {
  EXPECT_EQ(::send(fileno(stream_.get()), bytes.data(), bytes.size(), MSG_NOSIGNAL), std::ssize(bytes));
  return *this;
}

RawClient& RawClient::get(const std::string& path, const std::string& headers) {
  return send(fmt::format("GET {} HTTP/1.1\r\n{}\r\n", path, headers));
}

RawClient& RawClient::post(const std::string& path, const std::string& body, const std::string& headers) {
  return send(
      fmt::format("POST {} HTTP/1.1\r\nContent-Length: {}\r\n{}\r\n{}", path, body.size(), headers, body));
}

RawReply RawClient::receive_head() {
  RawReply reply;
  for (std::string line; (line = read_line()).size() > 2;) reply.head += line;
  if (!reply.head.empty()) reply.status = std::stoi(reply.head.substr(reply.head.find(' ')));
  return reply;
}

RawReply RawClient::receive() {
  RawReply reply = receive_head();
  constexpr std::string_view kLength = "Content-Length: ";
  if (const size_t at = reply.head.find(kLength); at != std::string::npos) {
    reply.body = read_bytes(std::stoul(reply.head.substr(at + kLength.size())));
  } else if (reply.head.find("Transfer-Encoding: chunked") != std::string::npos) {
    for (size_t size = 1; size != 0; read_line()) {
      size = std::stoul(read_line(), nullptr, 16);
      reply.body += read_bytes(size);
    }
  } else {
    reply.body = read_bytes(1 << 20);
  }
  return reply;
}

bool RawClient::is_closed_by_server() { return read_bytes(1).empty(); }

std::string RawClient::read_line() {
  char line[256];
  return fgets(line, sizeof line, stream_.get()) != nullptr ? line : "";
}

std::string RawClient::read_bytes(size_t most) {
  std::string bytes(most, '\0');
  bytes.resize(fread(bytes.data(), 1, most, stream_.get()));
  return bytes;
}

}  // namespace ballast
