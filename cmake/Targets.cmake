# What all of armq's own compiled targets share. None of it reaches a user's targets.

find_package(Threads REQUIRED)

# Sources are found by pattern, so adding a file needs no change here.
function(armq_glob result)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  file(GLOB files CONFIGURE_DEPENDS ${ARGN})
  set(${result} ${files} PARENT_SCOPE)
endfunction()

function(armq_own target)
  set_target_properties(${target} PROPERTIES CXX_STANDARD 20 CXX_EXTENSIONS OFF)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wconversion
                                           $<$<BOOL:${ARMQ_WERROR}>:-Werror>)
  if(ARMQ_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=${ARMQ_SANITIZE} -fno-sanitize-recover=all)
    target_link_options(${target} PRIVATE -fsanitize=${ARMQ_SANITIZE})
  endif()
endfunction()

# armq_executable(name SOURCES files... LINK targets...)
function(armq_executable name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LINK})
  armq_own(${name})
endfunction()
