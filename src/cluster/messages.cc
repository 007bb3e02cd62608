#include "cluster/messages.h"

#include <boost/pfr/core.hpp>
#include <cereal/archives/binary.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>
#include <sstream>

// Every message is a plain struct, written field by field.
namespace cereal {

template <class Archive, class Message>
  requires std::is_aggregate_v<Message>
void serialize(Archive& archive, Message& message) {
  boost::pfr::for_each_field(message, [&](auto& field) { archive(field); });
}

}  // namespace cereal

namespace ballast {
namespace {

std::string write(const auto& message) {
  std::ostringstream stream;
  cereal::BinaryOutputArchive{stream}(message);
  return std::move(stream).str();
}

template <class Message>
Message read(std::string_view bytes) {
  std::istringstream stream{std::string(bytes)};
  Message message;
  cereal::BinaryInputArchive{stream}(message);
  return message;
}

}  // namespace

std::string encode(const Command& command) { return write(command); }
std::string encode(const Report& report) { return write(report); }
Command decode_command(std::string_view bytes) { return read<Command>(bytes); }
Report decode_report(std::string_view bytes) { return read<Report>(bytes); }

}  // namespace ballast
