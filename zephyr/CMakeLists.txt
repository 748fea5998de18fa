# Zephyr adds this folder to its build. There is nothing to compile until a model is added.
if(CONFIG_ARMQ)
  if(CONFIG_STD_CPP98 OR CONFIG_STD_CPP11 OR CONFIG_STD_CPP14 OR CONFIG_STD_CPP17)
    message(FATAL_ERROR "CONFIG_ARMQ needs C++20 or later: set CONFIG_STD_CPP20=y")
  endif()
  include(${CMAKE_CURRENT_LIST_DIR}/../cmake/armqAddModel.cmake)
  zephyr_include_directories(${CMAKE_CURRENT_LIST_DIR}/../include)
endif()
