#pragma once

#include <string_view>

namespace armq::cli {

/// All that an emitted model includes of armq, as one header. cmake/JoinHeaders.cmake makes it.
std::string_view joined_headers();

}  // namespace armq::cli
