#pragma once

#include <armq/armq.hpp>
#include <armq/formats/npy.hpp>
#include <armq/formats/tosa.hpp>
#include <armq/runtime/dispatch.hpp>

armq::Graph rectifier();
