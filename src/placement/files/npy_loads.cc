#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <map>
#include <regex>

#include "base/error.h"
#include "placement/files/recorded_loads.h"

namespace ballast {
namespace {

template <class Number>
double read_number(const char* place, bool big_endian) {
  std::array<char, sizeof(Number)> bytes{};
  std::copy_n(place, bytes.size(), bytes.begin());
  if (big_endian) std::ranges::reverse(bytes);
  return static_cast<double>(std::bit_cast<Number>(bytes));
}

const std::map<std::string, double (*)(const char*, bool)> kReaders{
    {"i1", read_number<int8_t>},   {"i2", read_number<int16_t>},  {"i4", read_number<int32_t>},
    {"i8", read_number<int64_t>},  {"u1", read_number<uint8_t>},  {"u2", read_number<uint16_t>},
    {"u4", read_number<uint32_t>}, {"u8", read_number<uint64_t>}, {"f4", read_number<float>},
    {"f8", read_number<double>}};

// Takes it off the front of `bytes`.
std::string take_header(std::string_view& bytes) {
  constexpr size_t kLengthAt = 8;
  constexpr size_t kLongest = 4096;
  if (bytes.size() < kLengthAt + 4) fail("its header is cut short");
  const size_t length_bytes = bytes[6] == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, &bytes[kLengthAt], length_bytes);
  bytes.remove_prefix(kLengthAt + length_bytes);
  if (length > std::min(kLongest, bytes.size())) fail("its header is cut short, or over {} bytes", kLongest);
  std::string header(bytes.substr(0, length));
  bytes.remove_prefix(length);
  return header;
}

}  // namespace

RecordedLoads read_npy_loads(std::string_view bytes) {
  const std::string header = take_header(bytes);
  std::smatch type;
  if (!std::regex_search(header, type, std::regex(R"('descr': *'([<>|])(\w+)')")) ||
      !kReaders.contains(type[2])) {
    fail("its elements must be integers, float32 or float64");
  }
  std::smatch shape;
  if (!std::regex_search(header, shape,
                         std::regex(R"('shape': *\((?:(\d{1,9}), *)?(\d{1,9}), *(\d{1,9}),?\))"))) {
    fail("its shape must be [layer, expert] or [window, layer, expert]");
  }
  const size_t windows = shape[1].matched ? std::stoul(shape[1]) : 1;
  const size_t layers = std::stoul(shape[2]);
  const size_t experts = std::stoul(shape[3]);
  const size_t width = type.str(2)[1] - '0';
  if (windows == 0 || layers * experts == 0) return {};
  if (bytes.size() / width / windows < layers * experts)
    fail("it is cut short: {} bytes do not fill its shape", bytes.size());

  const bool column_major = header.find("'fortran_order': True") != std::string::npos;
  const bool big_endian = type[1] == ">";
  const auto read = kReaders.at(type[2]);
  RecordedLoads recorded{{windows, Loads(layers, std::vector<double>(experts))}};
  for (size_t window = 0; window < windows; ++window) {
    for (size_t layer = 0; layer < layers; ++layer) {
      for (size_t expert = 0; expert < experts; ++expert) {
        const size_t at = column_major ? (expert * layers + layer) * windows + window
                                       : (window * layers + layer) * experts + expert;
        recorded.windows[window][layer][expert] = read(&bytes[at * width], big_endian);
      }
    }
  }
  return recorded;
}

}  // namespace ballast
