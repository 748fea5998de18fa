#pragma once

#include <cstdlib>

/// Stops on a bug of the caller's, in every build type. Bad input gets an `Error` instead.
/// In constant evaluation the call of `abort` is a compile error that shows the condition.
#define ARMQ_ASSERT(...) ((__VA_ARGS__) ? void() : std::abort())
