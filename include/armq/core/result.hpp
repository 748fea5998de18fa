#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "armq/core/assert.hpp"
#include "armq/core/text.hpp"

namespace armq {

enum class Errc : std::uint8_t {
  invalid = 1,  ///< The input breaks a rule of its format or of an operator.
  unsupported,  ///< The input may be valid, but armq or the target cannot take it.
  limit,        ///< The input is beyond one of the stated limits.
  io,           ///< A file could not be read or written.
};

/// A failure as a value. The message gives the place, what was found, and what would work.
class Error {
 public:
  /// The message is `concat(parts...)`.
  template <class... Parts>
  constexpr explicit Error(Errc code, const Parts&... parts)
      : code_(code), message_(concat(parts...)) {}

  constexpr Errc code() const { return code_; }
  constexpr std::string_view message() const { return message_.view(); }

  /// The same error with a place, such as a file or a layer, before its message.
  template <class... Parts>
  constexpr Error at(const Parts&... place) const {
    return Error(code_, place..., ": ", message_);
  }

 private:
  Errc code_;
  Text message_;
};

/// Success, or an error.
class [[nodiscard]] Status {
 public:
  constexpr Status() = default;
  constexpr Status(Error error) : error_(std::move(error)) {}

  constexpr explicit operator bool() const { return !error_.has_value(); }

  constexpr const Error& error() const {
    ARMQ_ASSERT(error_.has_value());
    return *error_;
  }

 private:
  std::optional<Error> error_;
};

/// A value, or an error.
template <class T>
class [[nodiscard]] Result {
 public:
  constexpr Result(T&& value) : value_(std::move(value)) {}
  constexpr Result(const T& value) : value_(value) {}
  constexpr Result(Error error) : status_(std::move(error)) {}

  constexpr explicit operator bool() const { return value_.has_value(); }
  constexpr const Error& error() const { return status_.error(); }

  constexpr T& operator*() & { return *operator->(); }
  constexpr const T& operator*() const& { return *operator->(); }
  constexpr T operator*() && { return std::move(*operator->()); }

  constexpr T* operator->() {
    ARMQ_ASSERT(value_.has_value());
    return &*value_;
  }

  constexpr const T* operator->() const {
    ARMQ_ASSERT(value_.has_value());
    return &*value_;
  }

 private:
  std::optional<T> value_;
  Status status_;
};

}  // namespace armq

/// Returns the error of a `Status` or `Result`, if it has one.
#define ARMQ_TRY(...)                                                                         \
  do {                                                                                        \
    if (const auto& armq_outcome = (__VA_ARGS__); !armq_outcome) return armq_outcome.error(); \
  } while (false)

/// Declares `name` as the value of a `Result`, or returns its error.
#define ARMQ_LET(name, ...)                         \
  auto name##_result = (__VA_ARGS__);               \
  if (!name##_result) return name##_result.error(); \
  auto& name = *name##_result  // NOLINT(bugprone-macro-parentheses): it is a declarator.
