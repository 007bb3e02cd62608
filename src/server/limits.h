#pragma once

#include <chrono>
#include <cstddef>

// What one request may ask of the server. docs/api.md lists these.
namespace ballast {

inline constexpr size_t kMaxHeaderBytes = 32 << 10;
inline constexpr size_t kMaxBodyBytes = 16 << 20;
inline constexpr int kMaxJsonDepth = 64;
inline constexpr size_t kMaxMessages = 20'000;

// Tokenizing takes over a hundred times a text's size in memory, so text that cannot fit is refused first.
inline constexpr size_t kMaxPromptBytes = 4 << 20;
inline constexpr size_t kMaxPromptBytesPerToken = 64;

inline constexpr int kMaxChoices = 256;  // prompts times `n`
inline constexpr int kMaxTopLogprobs = 20;
inline constexpr size_t kMaxStopStrings = 32;
inline constexpr size_t kMaxStopBytes = 256;
inline constexpr size_t kMaxStopTokens = 256;
inline constexpr size_t kMaxSaltBytes = 1024;
inline constexpr size_t kMaxLogprobs = 8 << 20;  // in one reply
inline constexpr size_t kMaxBiases = 4096;
inline constexpr size_t kMaxTools = 1024;
inline constexpr size_t kMaxSchemaBytes = 512 << 10;

// What all open requests together may ask, beside --max-concurrency.
inline constexpr size_t kMaxUnreadBytes = 512 << 20;
// A logprob that may yet be written counts as a token.
inline constexpr size_t kMaxOpenPromptTokens = 128 << 20;

// How long a client may take to send a request's head, to send its body, or to make room for more reply.
inline constexpr std::chrono::seconds kClientPatience{75};

}  // namespace ballast
