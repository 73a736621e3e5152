/* With no BIOS, QEMU's virt machine jumps to the start of RAM. */
ENTRY(start)

SECTIONS {
    . = 0x80000000;
    .text : { KEEP(*(.text.start)) *(.text*) }
    .rodata : { *(.rodata* .srodata*) }
    /* QEMU loads it again at each reset, so it needs no clearing. */
    .data ALIGN(4K) : { *(.data* .sdata* .sbss* .bss*) }
    stack_top = ALIGN(16) + 16K;
}
