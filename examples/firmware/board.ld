/* Memory that QEMU's mps3-an547 and mps2-an386 both have. There is no heap, and nothing runs
   static constructors. */

MEMORY {
  CODE (rx) : ORIGIN = 0x00000000, LENGTH = 512K
  RAM (rw)  : ORIGIN = 0x20000000, LENGTH = 512K
  ROM (r)   : ORIGIN = 0x21000000, LENGTH = 4M
}

ENTRY(reset)
stack_top = ORIGIN(RAM) + LENGTH(RAM);

SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) } > CODE
  .rodata : { *(.rodata*) } > ROM
  .weights : { *(.weights) } > ROM  /* The name that the Makefile gives `armq emit --section`. */
  .data : { *(.data*) } > RAM
  .bss : { *(.bss*) *(COMMON) } > RAM
  .init_array : { KEEP(*(.init_array*)) } > CODE
  /DISCARD/ : { *(.ARM.exidx*) *(.ARM.extab*) }
}

ASSERT(SIZEOF(.init_array) == 0, "the image has static constructors")
ASSERT(stack_top - (ADDR(.bss) + SIZEOF(.bss)) >= 16K, "no room is left for the stack")
