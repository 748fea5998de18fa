#pragma once

// `read_tosa` and `write_tosa`. They need the headers of FlatBuffers.
#include "armq/formats/tosa/read.hpp"
#include "armq/formats/tosa/write.hpp"
