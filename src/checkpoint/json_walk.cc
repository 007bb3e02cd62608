#include "checkpoint/json_walk.h"

#include <nlohmann/json.hpp>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "checkpoint/faults.h"

namespace ballast {
namespace {

constexpr size_t kDeepestNesting = 32;

class Walker final : public nlohmann::json::json_sax_t {
 public:
  Walker(std::string_view file, const std::function<void(JsonPath, const JsonValue&)>& visit)
      : file_(file), visit_(visit) {}

  bool null() override { return report({}); }
  bool boolean(bool) override { return report({}); }
  bool number_integer(int64_t) override { return report({}); }
  bool number_unsigned(uint64_t value) override { return report(value); }
  bool number_float(double, const std::string&) override { return report({}); }
  bool string(std::string& value) override { return report(std::string_view(value)); }
  bool binary(binary_t&) override { return report({}); }
  bool start_object(size_t) override { return enter(JsonObject{}); }
  bool start_array(size_t) override { return enter(JsonArray{}); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(std::string& key) override {
    path_.back() = key;
    return true;
  }

  bool parse_error(size_t, const std::string&, const nlohmann::json::exception& error) override {
    const std::string_view reason = error.what();
    fail("{}: is not valid JSON: {}", file_, excerpt(reason.substr(reason.find("] ") + 2)));
  }

 private:
  bool report(const JsonValue& value) {
    if (!path_.empty()) {
      visit_(path_, value);
    } else if (!std::holds_alternative<JsonObject>(value)) {
      fail("{}: is not a JSON object", file_);
    }
    return true;
  }

  bool enter(const JsonValue& container) {
    if (path_.size() == kDeepestNesting) fail("{}: nests deeper than {} levels", file_, kDeepestNesting);
    report(container);
    path_.emplace_back();
    return true;
  }

  bool leave() {
    path_.pop_back();
    return true;
  }

  std::string_view file_;
  const std::function<void(JsonPath, const JsonValue&)>& visit_;
  std::vector<std::string> path_;
};

}  // namespace

void walk_json(std::string_view text, std::string_view file,
               const std::function<void(JsonPath, const JsonValue&)>& visit) {
  refuse_utf16(text, file);
  Walker walker(file, visit);
  nlohmann::json::sax_parse(text, &walker);
}

}  // namespace ballast
