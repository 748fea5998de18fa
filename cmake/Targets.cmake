# What all of armq's own compiled targets share. None of it reaches a user's targets.

find_package(Threads REQUIRED)

# Sources are found by pattern, so adding a file needs no change here.
function(armq_glob result)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  file(GLOB files CONFIGURE_DEPENDS ${ARGN})
  set(${result} ${files} PARENT_SCOPE)
endfunction()

# Sets `result` to a source that includes all the sources after `name`. CMake's own unity files
# hold absolute paths, which keep ccache from sharing objects between checkouts.
function(armq_unity_source result name)
  set(text "")
  foreach(source IN LISTS ARGN)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(APPEND text "#include \"${source}\"\n")
  endforeach()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/unity/${name}.cpp CONTENT "${text}")
  set(${result} ${PROJECT_BINARY_DIR}/unity/${name}.cpp PARENT_SCOPE)
endfunction()

function(armq_own target)
  set_target_properties(${target} PROPERTIES CXX_STANDARD 20 CXX_EXTENSIONS OFF)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wconversion)
  # A new warning of a compiler that CI does not run must not stop anyone's build.
  if(ARMQ_WERROR AND ${CMAKE_CXX_COMPILER_ID}-${CMAKE_CXX_COMPILER_VERSION} MATCHES
                     "^(GNU-12|Clang-16)\\.")
    target_compile_options(${target} PRIVATE -Werror)
  endif()
  if(ARMQ_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=${ARMQ_SANITIZE} -fno-sanitize-recover=all)
    target_link_options(${target} PRIVATE -fsanitize=${ARMQ_SANITIZE})
  endif()
  # These halve the time to compile. ASan finds the faults of the checks that they leave out.
  if(ARMQ_SANITIZE MATCHES address AND CMAKE_CXX_COMPILER_ID MATCHES Clang)
    target_compile_options(${target} PRIVATE -fno-sanitize=null,object-size,vptr
                                             -fsanitize-address-outline-instrumentation)
  endif()
endfunction()

# armq_executable(name SOURCES files... LINK targets...)
function(armq_executable name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LINK})
  armq_own(${name})
endfunction()

# The compiled libraries that the sources after `result` include, directly or through a header in
# tests/. A test of headers alone then builds nothing else.
function(armq_libraries_of result)
  set(libraries "")
  foreach(source IN LISTS ARGN)
    file(STRINGS ${source} includes REGEX "^#include")
    string(REGEX MATCHALL "tests/[^\"]+" helpers "${includes}")
    list(TRANSFORM helpers PREPEND ${PROJECT_SOURCE_DIR}/)
    armq_libraries_of(inherited ${helpers})
    list(APPEND libraries ${inherited})
    string(REGEX MATCHALL "cli/[a-z_]+" headers "${includes}")
    list(TRANSFORM headers REPLACE "cli/formats" armq_readers)
    list(TRANSFORM headers REPLACE "cli/(lowering|planning|model|data|differences|quantization)" "armq_\\1")
    list(TRANSFORM headers REPLACE "cli/.*" armq_cli)
    list(APPEND libraries ${headers})
    if(includes MATCHES "dispatch")
      list(APPEND libraries armq::dispatch)
    endif()
  endforeach()
  set(${result} ${libraries} PARENT_SCOPE)
endfunction()
