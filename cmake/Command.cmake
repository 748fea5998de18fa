# The command. All but its main.cpp is the library armq_cli, so that the readers, the passes and
# the planner are compiled once for the command and the tests.

armq_glob(cli_sources cli/*.cpp)
armq_glob(main_source cli/main.cpp)
list(REMOVE_ITEM cli_sources "" ${main_source})

add_library(armq_cli_headers INTERFACE)
target_include_directories(armq_cli_headers INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(armq_cli_headers INTERFACE armq::formats armq::dispatch Threads::Threads)
armq_use_headers(armq_cli_headers cli11)

if(cli_sources)
  add_library(armq_cli STATIC ${cli_sources})
  target_link_libraries(armq_cli PUBLIC armq_cli_headers)
  # The Python module links it too.
  set_target_properties(armq_cli PROPERTIES POSITION_INDEPENDENT_CODE ON)
  armq_own(armq_cli)
else()
  add_library(armq_cli ALIAS armq_cli_headers)
endif()

if(main_source)
  armq_executable(armq_command SOURCES ${main_source} LINK armq_cli)
  set_target_properties(armq_command PROPERTIES OUTPUT_NAME armq)
endif()

# The demo shares the command's objects.
armq_glob(demo_sources examples/demo/*.cpp)
if(demo_sources)
  armq_executable(example_demo SOURCES ${demo_sources} LINK armq_cli)
  if(NOT ARMQ_TESTS)
    set_target_properties(example_demo PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endif()
