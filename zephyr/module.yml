name: armq
build:
  cmake: zephyr
  kconfig: zephyr/Kconfig
