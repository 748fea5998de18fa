# cmake -DROOT=<checkout> -DOUTPUT=<source> -P JoinHeaders.cmake
#
# Joins the headers that an emitted model needs into one text, and writes the source file that holds
# it in the command. So `armq emit --copy-headers` works wherever the command is.
cmake_minimum_required(VERSION 3.25)

function(join header)
  get_property(seen GLOBAL PROPERTY seen_headers)
  if(header IN_LIST seen)
    return()
  endif()
  set_property(GLOBAL APPEND PROPERTY seen_headers ${header})
  file(READ ${ROOT}/include/${header} text)
  string(REGEX MATCHALL "\n#include \"armq/[^\"]+" includes "${text}")
  list(TRANSFORM includes REPLACE "\n#include \"" "")
  foreach(included IN LISTS includes)
    join(${included})
  endforeach()
  string(REGEX REPLACE "#pragma once\n|#include \"armq/[^\n]*\n" "" text "${text}")
  set_property(GLOBAL APPEND_STRING PROPERTY joined "\n// ${header}\n${text}")
endfunction()

join(armq/firmware/c_model.hpp)
get_property(joined GLOBAL PROPERTY joined)
file(WRITE ${OUTPUT} "#include \"cli/joined_headers.hpp\"

namespace {
constexpr char text[] = R\"joined(// SPDX-License-Identifier: Apache-2.0

#ifndef ARMQ_FIRMWARE_HPP
#define ARMQ_FIRMWARE_HPP
${joined}
#endif
)joined\";
}

std::string_view armq::cli::joined_headers() { return {text, sizeof text - 1}; }
")
