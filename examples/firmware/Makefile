# The demo's digit classifier as a C program, for a Cortex-M55. `make run` runs it in QEMU.

ARMQ ?= armq
BUILD ?= build
CC = arm-none-eabi-gcc
CXX = arm-none-eabi-g++

PROCESSOR = -mcpu=cortex-m55 -mfloat-abi=hard
COMMON = $(PROCESSOR) -Os -ffunction-sections -fdata-sections -Wall -Wextra
CFLAGS = $(COMMON) -std=c99 -pedantic
CXXFLAGS = $(COMMON) -std=c++20 -fno-exceptions -fno-rtti -Wno-psabi
LDFLAGS = $(PROCESSOR) -nostartfiles -Wl,--gc-sections -T board.ld

# The C compiler links it: the model needs no C++ library.
$(BUILD)/firmware.elf: $(BUILD)/main.o $(BUILD)/digits.o board.S board.ld
	$(CC) $(LDFLAGS) $(filter-out board.ld,$^) -o $@
	arm-none-eabi-size $@

# This also writes digits.cpp and armq_firmware.hpp.
$(BUILD)/digits.h: ../demo/digits.pt2 sample.npy $(shell command -v $(ARMQ))
	mkdir -p $(BUILD)
	$(ARMQ) emit $< -o $@ --isa helium --copy-headers --section .weights --self-test sample.npy

$(BUILD)/digits.o: $(BUILD)/digits.h
	$(CXX) $(CXXFLAGS) -c $(BUILD)/digits.cpp -o $@

$(BUILD)/main.o: main.c board.h $(BUILD)/digits.h
	$(CC) $(CFLAGS) -I$(BUILD) -c $< -o $@

.PHONY: run
run: $(BUILD)/firmware.elf
	qemu-system-arm -M mps3-an547 -display none -serial none -monitor none -semihosting \
	  -icount shift=0 -kernel $<
