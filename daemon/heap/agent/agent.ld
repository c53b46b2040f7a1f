/* One flat image that runs at any address: the header, the code, and further on its zeroed state. */
ENTRY(agent_start)
SECTIONS
{
	. = 0;
	.text : {
		KEEP(*(.header))
		. = ALIGN(16);
		agent_boot = .;
		KEEP(*(.boot.entry))
		KEEP(*(.boot))
		agent_boot_end = .;
		agent_second = .;
		*(.second)
		agent_second_end = .;
		*(.text .text.* .rodata .rodata.*)
	}
	. = 65536;
	.bss (NOLOAD) : { *(.bss .bss.*) }
	.unwanted : { *(.data .data.* .got .got.* .plt .rela.*) }
	/DISCARD/ : { *(.note.* .comment .eh_frame .eh_frame_hdr .interp) }
}
ASSERT(agent == 65536, "the state must be where AGENT_STATE_OFFSET says")
ASSERT(SIZEOF(.unwanted) == 0, "nothing relocates the agent, so it can have no other data")
