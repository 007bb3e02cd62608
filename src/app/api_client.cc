#include "app/api_client.h"

#include <curl/curl.h>

#include <exception>
#include <memory>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/log.h"

namespace ballast {
namespace {

using nlohmann::json;
using Receiver = std::function<void(std::string_view bytes)>;

constexpr long kConnectSeconds = 10;

json parse_reply(std::string_view text) {
  json reply = json::parse(text, nullptr, false);
  if (!reply.is_object()) fail("the server's reply is not a JSON object: {:.200}", printable(text));
  if (reply.contains("error")) {
    const json& error = reply["error"];
    const json& message = error.contains("message") ? error["message"] : error;
    fail("{}", printable(message.is_string() ? message.get<std::string>() : message.dump()));
  }
  return reply;
}

// One request and its reply.
class Transfer {
 public:
  Transfer(std::string url, const std::string& api_key) : url_(std::move(url)) {
    curl_easy_setopt(curl_.get(), CURLOPT_URL, url_.c_str());
    curl_easy_setopt(curl_.get(), CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(curl_.get(), CURLOPT_NOPROXY, "*");
    curl_easy_setopt(curl_.get(), CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl_.get(), CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
    curl_easy_setopt(curl_.get(), CURLOPT_WRITEFUNCTION, &Transfer::on_bytes);
    curl_easy_setopt(curl_.get(), CURLOPT_WRITEDATA, this);
    if (api_key.find_first_of("\r\n") != std::string::npos) fail("the API key has a line break in it");
    if (!api_key.empty()) curl_slist_append(headers_.get(), ("Authorization: Bearer " + api_key).c_str());
    curl_easy_setopt(curl_.get(), CURLOPT_HTTPHEADER, headers_.get());
  }

  Transfer& posting(const json& body) {
    const std::string text = body.dump(-1, ' ', false, json::error_handler_t::replace);
    curl_easy_setopt(curl_.get(), CURLOPT_COPYPOSTFIELDS, text.c_str());
    return *this;
  }

  // Passes on the body of a successful reply as it arrives.
  void run(const Receiver& receiver) {
    receiver_ = &receiver;
    const CURLcode result = curl_easy_perform(curl_.get());
    if (thrown_) std::rethrow_exception(thrown_);
    if (result != CURLE_OK) fail("no answer from {}: {}", printable(url_), curl_easy_strerror(result));
    if (status() == 200) return;
    if (json::accept(refusal_)) parse_reply(refusal_);
    fail("{} answered with status {}", printable(url_), status());
  }

  json reply() {
    std::string text;
    run([&](std::string_view bytes) { text += bytes; });
    return parse_reply(text);
  }

 private:
  long status() const {
    long status = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &status);
    return status;
  }

  // An exception cannot pass through libcurl, so it waits in `thrown_`.
  static size_t on_bytes(char* bytes, size_t /*one*/, size_t size, void* transfer) {
    Transfer& self = *static_cast<Transfer*>(transfer);
    try {
      if (self.status() == 200) {
        (*self.receiver_)({bytes, size});
      } else {
        self.refusal_.append(bytes, size);
      }
      return size;
    } catch (...) {
      self.thrown_ = std::current_exception();
      return CURL_WRITEFUNC_ERROR;
    }
  }

  std::string url_;
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{
      curl_slist_append(nullptr, "Content-Type: application/json"), curl_slist_free_all};
  std::unique_ptr<CURL, void (*)(CURL*)> curl_{curl_easy_init(), curl_easy_cleanup};
  const Receiver* receiver_ = nullptr;
  std::string refusal_;
  std::exception_ptr thrown_;
};

}  // namespace

ApiClient::ApiClient(const std::string& url, std::string api_key)
    : url_(url.substr(0, url.find_last_not_of('/') + 1)), api_key_(std::move(api_key)) {
  if (url_.ends_with("/v1")) url_.erase(url_.rfind('/'));
}

json ApiClient::get(const std::string& path) const { return Transfer(url_ + path, api_key_).reply(); }

json ApiClient::post(const std::string& path, const json& body) const {
  return Transfer(url_ + path, api_key_).posting(body).reply();
}

void ApiClient::stream(const std::string& path, json body,
                       const std::function<void(const json&)>& on_event) const {
  constexpr std::string_view kData = "data: ";
  body["stream"] = true;
  std::string line;
  bool done = false;
  Transfer(url_ + path, api_key_).posting(body).run([&](std::string_view bytes) {
    for (const char next : bytes) {
      if (next != '\n' && next != '\r') {
        line += next;
        continue;
      }
      if (line == "data: [DONE]") done = true;
      if (!done && line.starts_with(kData))
        on_event(parse_reply(std::string_view(line).substr(kData.size())));
      line.clear();
    }
  });
  if (!done) fail("the reply from {} was cut short", printable(url_));
}

}  // namespace ballast
